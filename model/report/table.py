"""Reports as flat rows of a table."""

from collections.abc import Mapping

from model.report.carotid.schema import CarotidReport, Side
from model.report.schema import Report
from model.tables import Row

TABLE_FILE = "volumes.csv"  # of a cohort

_SIDE_VALUES = [
    name
    for name in Side.model_fields
    if name not in {"null_reasons", "plaques", "profile"} and "calipers" not in name
]
# The automatic values that stand beside overruled ones.
_BESIDE = ("stenosis_nascet_percent", "min_lumen_diameter_mm", "reference_diameter_mm")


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
    for side, (own, automatic) in report.overruled.items():
        row[f"{side}_overrides"] = ", ".join(own.names)
        row |= {f"{side}_automatic_{name}": getattr(automatic, name, None) for name in _BESIDE}
    row["software_version"] = report.software_version
    row |= {name: getattr(report.inference, name, None) for name in ("device", "exhaustive")}
    return row | {"warnings": " | ".join(report.warnings)}


def _carotid_row(carotid: CarotidReport) -> Row:
    row: Row = {"carotid_definitions": carotid.definitions}
    row |= _side_row("left", carotid.left) | _side_row("right", carotid.right)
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
    row["plaque_count"] = len(side.plaques) if side and side.plaque_volume_ml is not None else None
    row["null_reasons"] = _reasons(side.null_reasons) if side else None
    return {f"{name}_{column}": value for column, value in row.items()}


def _reasons(by_field: Mapping[str, str]) -> str:
    fields: dict[str, list[str]] = {}
    for field, reason in by_field.items():
        fields.setdefault(reason, []).append(field)
    return " | ".join(f"{', '.join(names)}: {reason}" for reason, names in fields.items())
