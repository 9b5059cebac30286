"""`truth.json`: what a perfect measurement of a phantom would give."""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from model.phantom.anatomy.carotids import Carotid, Course
from model.phantom.anatomy.disease import Condition, Disease
from model.phantom.anatomy.tissues import PLAQUE, Tissue
from model.scans.points import Floats

Point = tuple[float, float, float]


class SideTruth(BaseModel):
    """A diameter is the narrowest of its section, along the CCA and ICA."""

    condition: Condition
    course: Course
    stented: bool
    lumen_volume_ml: float  # volumes count what lies within the scan, the ECA included
    plaque_volume_ml: float
    calcified_volume_ml: float
    max_plaque_thickness_mm: float | None  # from the lumen outwards, so undefined for occlusion
    min_lumen_diameter_mm: float
    min_lumen_area_mm2: float
    distal_ica_diameter_mm: float
    stenosis_nascet_percent: float | None  # undefined for near-occlusion and occlusion
    fork_lps_mm: Point  # where the axes of the ICA and ECA part, below the flow divider
    lesion_lps_mm: Point | None  # the lumen's centre at the main lesion's peak


class Truth(BaseModel):
    format: Literal[1] = 1
    synthetic: Literal[True] = True
    seed: int
    left: SideTruth
    right: SideTruth


def side_truth(carotid: Carotid, disease: Disease, volume_ml: Floats) -> SideTruth:
    """Lengths are the shapes' own. `volume_ml` has a value for each Tissue."""
    trunk, walls = carotid.trunk, disease.trunk
    narrowest, distal = 2 * walls.narrow_mm.min(), 2 * walls.narrow_mm[-1]
    gradable = disease.condition in ("healthy", "plaque")
    thickness = max(
        (w.outer_mm + w.outer_shift_mm + w.lumen_shift_mm - w.narrow_mm).max()
        for w in (walls, disease.external)
    )
    site = None if disease.peak is None else walls.lumen_centre(trunk, disease.peak).round(2)
    return SideTruth(
        condition=disease.condition,
        course=carotid.course,
        stented=walls.stent is not None,
        lumen_volume_ml=round(volume_ml[Tissue.LUMEN], 4),
        plaque_volume_ml=round(volume_ml[PLAQUE].sum(), 4),
        calcified_volume_ml=round(volume_ml[Tissue.CALCIUM], 4),
        max_plaque_thickness_mm=round(thickness, 2) if narrowest else None,
        min_lumen_diameter_mm=round(narrowest, 2),
        min_lumen_area_mm2=round(np.pi * (walls.narrow_mm * walls.wide_mm).min(), 2),
        distal_ica_diameter_mm=round(distal, 2),
        stenosis_nascet_percent=round(100 * (1 - narrowest / distal), 1) if gradable else None,
        fork_lps_mm=trunk.curve.points[carotid.fork].round(2).tolist(),
        lesion_lps_mm=None if site is None else site.tolist(),
    )
