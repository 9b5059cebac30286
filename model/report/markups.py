"""Each carotid's centreline as a curve in 3D Slicer's markups format."""

import json
from pathlib import Path
from typing import Any

from model.report.carotid.schema import Side
from model.report.schema import Report

# An identifier that Slicer requires to be spelt this way. Nothing is fetched from it.
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources"
    "/Schema/markups-schema-v1.0.3.json#"
)


def write_centrelines(report: Report, path: Path) -> None:
    assert report.carotid
    note = f"{report.file_note}, carotid definitions {report.carotid.definitions}"
    sides = report.carotid.sides.items()
    curves = [_curve(name, side, note) for name, side in sides if side.profile.distance_mm]
    path.write_text(json.dumps({"@schema": _SCHEMA, "markups": curves}), encoding="utf-8")


def _curve(name: str, side: Side, note: str) -> dict[str, Any]:
    """Slicer has no null among a curve's values, so a section with no diameter has no point."""
    profile = side.profile
    measured = [at for at, diameter in enumerate(profile.diameter_mm) if diameter is not None]
    columns: list[tuple[str, str, list[Any]]] = [
        ("Diameter", "mm", profile.diameter_mm),
        ("Area", "mm2", profile.area_mm2),
        ("Distance", "mm", profile.distance_mm),
    ]
    return {
        "type": "Curve",
        "name": f"{name.replace('_', ' ')} carotid",
        "description": note,
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "locked": True,
        "controlPoints": [{"position": profile.position_lps_mm[at]} for at in measured],
        "measurements": [
            {
                "name": title,
                "enabled": True,
                "units": unit,
                "controlPointValues": [values[at] for at in measured],
            }
            for title, unit, values in columns
        ],
        "display": {"glyphScale": 1.0, "pointLabelsVisibility": False},
    }
