"""`truth.json`: what a perfect measurement of a phantom would give."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from model.train.phantom.arteries import Carotid, Condition
from model.train.phantom.geometry import Grid
from model.train.phantom.tissues import PLAQUE, Tissue

Point = tuple[float, float, float]


class SideTruth(BaseModel):
    """Diameters are those of a circle with the lumen's area, along the CCA and ICA."""

    condition: Condition
    lumen_volume_ml: float  # the ECA and its branch included
    plaque_volume_ml: float
    calcified_volume_ml: float
    max_plaque_thickness_mm: float | None  # from the lumen outwards, so undefined for occlusion
    min_lumen_diameter_mm: float
    distal_ica_diameter_mm: float
    stenosis_nascet_percent: float | None  # undefined for near-occlusion and occlusion
    fork_lps_mm: Point  # where the axes of the ICA and ECA part, below the flow divider
    lesion_lps_mm: Point | None  # the lumen's centre at the lesion's peak


class Truth(BaseModel):
    format: Literal[1] = 1
    synthetic: Literal[True] = True
    seed: int
    left: SideTruth
    right: SideTruth


def side_truth(carotid: Carotid, tissues: NDArray[np.uint8], grid: Grid) -> SideTruth:
    """Lengths are the shapes' own; volumes integrate them over `grid`, finer than the scan's."""
    volume_ml = np.bincount(tissues, minlength=len(Tissue)) * grid.spacing_xyz_mm.prod() / 1000
    curve, lesion, radius = carotid.trunk.curve, carotid.lesion, carotid.lumen_radius_mm
    narrowest, distal = 2 * radius.min(), 2 * radius[-1]
    gradable = carotid.condition in ("healthy", "plaque")
    thickness, site = 0.0, None
    if lesion:
        lumen_edge = radius / lesion.lumen_squash - lesion.lumen_shift_mm
        thickness = (lesion.wall_radius_mm + lesion.bulge_mm - lumen_edge)[lesion.extent > 0].max()
        site = (curve.points - curve.u * lesion.lumen_shift_mm[:, None])[lesion.peak].round(2)
    return SideTruth(
        condition=carotid.condition,
        lumen_volume_ml=round(volume_ml[Tissue.LUMEN], 4),
        plaque_volume_ml=round(volume_ml[PLAQUE].sum(), 4),
        calcified_volume_ml=round(volume_ml[Tissue.CALCIUM], 4),
        max_plaque_thickness_mm=round(thickness, 2) if narrowest else None,
        min_lumen_diameter_mm=round(narrowest, 2),
        distal_ica_diameter_mm=round(distal, 2),
        stenosis_nascet_percent=round(100 * (1 - narrowest / distal), 1) if gradable else None,
        fork_lps_mm=curve.points[carotid.fork].round(2).tolist(),
        lesion_lps_mm=None if site is None else site.tolist(),
    )
