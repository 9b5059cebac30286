"""Pictures of the narrowest and reference sections, with the calipers that measured them."""

from dataclasses import dataclass

import numpy as np

from model.report.carotid.schema import Calipers, Side
from model.report.html.paint import ANGIOGRAM_WINDOW_HU, paint
from model.scans.points import Floats, sample, unit
from model.scans.volume import Volume

_WIDTH_MM = 18
_PIXELS = 216


@dataclass(frozen=True)
class Section:
    """Lengths are millimetres, from the picture's top left corner."""

    title: str
    diameter_mm: float
    picture: str  # a data URL
    calipers_mm: list[list[float]]  # the two ends
    width_mm: float = _WIDTH_MM


def sections_of(side: Side, scan: Volume) -> list[Section]:
    marked = [
        (
            "Narrowest",
            side.min_lumen_diameter_mm,
            side.min_lumen_distance_mm,
            side.min_lumen_calipers_lps_mm,
        ),
        (
            "Reference",
            side.reference_diameter_mm,
            side.reference_distance_mm,
            side.reference_calipers_lps_mm,
        ),
    ]
    return [
        Section(title, diameter_mm, *_picture(scan, _axes(side, distance_mm), calipers))
        for title, diameter_mm, distance_mm, calipers in marked
        if diameter_mm is not None and distance_mm is not None and calipers
    ]


def _axes(side: Side, distance_mm: float) -> Floats:
    """Rightwards and downwards in the picture: as an axial slice, tilted to face the vessel."""
    at = np.abs(np.subtract(side.profile.distance_mm, distance_mm)).argmin()
    tangent = unit(np.gradient(np.array(side.profile.position_lps_mm), axis=0)[at])
    normal = tangent if tangent[2] >= 0 else -tangent
    axes = np.eye(3)[:2]
    return axes - np.outer(normal[:2], normal + np.array([0, 0, 1])) / (1 + normal[2])


def _picture(scan: Volume, axes: Floats, calipers: Calipers) -> tuple[str, list[list[float]]]:
    centre_mm = np.mean(calipers, axis=0)
    steps_mm = ((np.arange(_PIXELS) + 0.5) / _PIXELS - 0.5) * _WIDTH_MM
    hu = sample(scan, centre_mm + np.stack(np.meshgrid(steps_mm, steps_mm), axis=-1) @ axes)
    picture = paint(hu, np.zeros(hu.shape), ANGIOGRAM_WINDOW_HU, (_PIXELS, _PIXELS), tint=0)
    return picture, ((calipers - centre_mm) @ axes.T + _WIDTH_MM / 2).round(2).tolist()
