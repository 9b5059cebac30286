"""Reports as flat rows, and rows as CSV that a spreadsheet cannot mistake for formulas."""

import csv
import io
import re
from collections.abc import Iterable, Mapping

from model.report.carotid.schema import CarotidReport, Side
from model.report.schema import Report

Cell = str | float | bool | None
Row = dict[str, Cell]

_SIDE_VALUES = [
    name for name in Side.model_fields if name not in {"null_reasons", "plaques", "profile"}
]
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
_FORMULA_START = re.compile(r"(^|;)(?=[\s\"]*[-=+@])")


def report_row(report: Report) -> Row:
    """Every single value of a report, under a column name that carries its unit."""
    row: Row = {
        "model": report.model.name,
        "model_sha256": report.model.sha256,
        "synthetic": report.model.synthetic,
    }
    for label, volume_ml in report.volumes_ml.items():
        row[f"{label}_ml"] = volume_ml
    for label in report.volumes_ml:
        low_ml, high_ml = report.volume_ranges_ml.get(label, (None, None))
        row |= {f"{label}_low_ml": low_ml, f"{label}_high_ml": high_ml}
    row["uncertainty_score"] = report.uncertainty_score
    if report.carotid:
        row |= _carotid_row(report.carotid)
    return row | {"warnings": " | ".join(report.warnings)}


def _carotid_row(carotid: CarotidReport) -> Row:
    row = _side_row("left", carotid.left) | _side_row("right", carotid.right)
    for name, reason in carotid.null_reasons.items():
        row[f"{name}_null_reasons"] = reason
    if carotid.unknown_side:
        row |= _side_row("unknown_side", carotid.unknown_side)
    return row | {
        "other_lumen_volume_ml": carotid.other_lumen_volume_ml,
        "other_plaque_volume_ml": carotid.other_plaque_volume_ml,
    }


def _side_row(name: str, side: Side | None) -> Row:
    """The same columns whether or not the side was found, so that tables can be stacked."""
    row: Row = {}
    for field in _SIDE_VALUES:
        value = getattr(side, field, None)
        if field.endswith("_lps_mm"):
            for axis, mm in zip("xyz", value or [None] * 3, strict=True):
                row[field.removesuffix("mm") + f"{axis}_mm"] = mm
        else:
            row[field] = value
    row["plaque_count"] = len(side.plaques) if side else None
    row["null_reasons"] = _reasons(side.null_reasons) if side else None
    return {f"{name}_{column}": value for column, value in row.items()}


def _reasons(by_field: Mapping[str, str]) -> str:
    fields: dict[str, list[str]] = {}
    for field, reason in by_field.items():
        fields.setdefault(reason, []).append(field)
    return " | ".join(f"{', '.join(names)}: {reason}" for reason, names in fields.items())


def to_csv(rows: Iterable[Mapping[str, Cell]]) -> str:
    """The columns are those of all rows, in order of appearance; a missing value is empty."""
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: Cell) -> Cell:
    if isinstance(value, bool):
        return str(value).lower()
    return _FORMULA_START.sub(r"\1'", value) if isinstance(value, str) else value
