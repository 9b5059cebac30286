"""An evaluation as JSON, spreadsheets and pictures in a folder."""

from pathlib import Path

from pydantic import BaseModel

from model.atomic import replacing
from model.errors import Refused
from model.tables import Row, to_csv
from model.train.evaluate.carotid.agreement import Agreement, SidePair
from model.train.evaluate.scores import Evaluation, Spread
from model.train.evaluate.statistics import Estimate
from model.train.evaluate.text import SYNTHETIC

_JSON = "evaluation.json"
_TABLES = ("cases", "summary", "comparison", "carotid_sides", "carotid_agreement", "carotid_grades")
_VOLUMES_PLOT, _CAROTID_PLOT = "bland_altman.png", "carotid_agreement.png"


def check_folder(out: Path) -> None:
    """A dataset's table of patients is called cases.csv too."""
    for file in (out / f"{name}.csv" for name in _TABLES):
        if file.exists() and not (out / _JSON).exists():
            raise Refused(f"{file} is not an earlier evaluation's; choose another --out.")


def save_evaluation(evaluation: Evaluation, out: Path) -> None:
    """Also removes the files of an earlier evaluation that this one does not replace."""
    from model.train.evaluate import plots

    out.mkdir(parents=True, exist_ok=True)
    with replacing(out / _JSON) as draft:
        draft.write_bytes(evaluation.model_dump_json(indent=2).encode() + b"\n")
    for name in (*(f"{table}.csv" for table in _TABLES), _VOLUMES_PLOT, _CAROTID_PLOT):
        (out / name).unlink(missing_ok=True)
    for name, rows in _tables(evaluation).items():
        if rows:
            with replacing(out / f"{name}.csv") as draft:
                draft.write_bytes(to_csv(row | {"synthetic": evaluation.synthetic} for row in rows))
    title = SYNTHETIC * evaluation.synthetic
    if evaluation.scores:
        with replacing(out / _VOLUMES_PLOT) as draft:
            plots.draw_volumes(evaluation, title, draft)
    if evaluation.carotid:
        with replacing(out / _CAROTID_PLOT) as draft:
            plots.draw_carotid(evaluation.carotid, title, draft)


def _tables(evaluation: Evaluation) -> dict[str, list[Row]]:
    context: Row = {
        "hd95_unit": evaluation.rules.hd95_unit,
        "surface_tolerance_mm": evaluation.surface_tolerance_mm,
        "convention": evaluation.convention,
    }
    summaries = evaluation.summary.items()
    tables: dict[str, list[Row]] = {
        "cases": [score.model_dump() | context for score in evaluation.scores],
        "summary": [{"label": name, **_flat(one, Spread), **context} for name, one in summaries],
        "comparison": [_flat(one) | context for one in evaluation.comparison],
    }
    if carotid := evaluation.carotid:
        grades = {k: v for k, v in _flat(carotid.grades).items() if k != "table"}
        tables |= {
            "carotid_sides": [_side_row(side, carotid) for side in carotid.sides],
            "carotid_agreement": [
                {"measurement": name, **_flat(one)} for name, one in carotid.measurements.items()
            ],
            "carotid_grades": [
                {"from_percent": at, **_flat(one), **grades}
                for at, one in carotid.detection.items()
            ],
        }
    return tables


def _flat(record: BaseModel, absent: type[BaseModel] | None = None) -> Row:
    """A field that is None gets the empty columns of `absent`."""
    row: Row = {}
    for name, value in record:
        nested = type(value) if isinstance(value, Spread | Estimate) else None
        if kind := absent if value is None else nested:
            for part in kind.model_fields:
                row[name if part == "value" else f"{name}_{part}"] = getattr(value, part, None)
        else:
            row[name] = value
    return row


def _side_row(side: SidePair, agreement: Agreement) -> Row:
    row: Row = {"case": side.case, "side": side.side, "patient": side.patient}
    sources = {"predicted": side.predicted, "reference": side.reference}
    for name in agreement.measurements:
        row |= {f"{source}_{name}": values.measured.get(name) for source, values in sources.items()}
    for name in ("grade", "why_no_stenosis"):
        row |= {f"{source}_{name}": getattr(values, name) for source, values in sources.items()}
    return row
