"""The size of a carotid's plaque: in all, by segment, and plaque by plaque. The limits are ours."""

from typing import Any

import numpy as np

from model.report.carotid.attenuation import NOT_HOUNSFIELD, Composition
from model.report.carotid.centreline.line import directions
from model.report.carotid.course import Artery, Course, Withheld
from model.report.carotid.schema import Plaque, Segment
from model.scans.points import Flags, Floats, sample, to_patient
from model.scans.volume import Volume

_SPECK_ML = 0.002  # counted in the side's volume, but not listed as a plaque
_THICKNESS_RAYS = 36
_ARC_RAYS = 72
_RAY_STEP_MM = 0.15
_LONGEST_RAY_MM = 14
_LEAST_CALCIUM_MM = 0.25  # on a ray that meets it

_OFF_THE_LINE = "No plaque lies in a cross-section of the common or internal carotid."


def plaque_values(course: Course, composition: Composition | None) -> dict[str, Any]:
    """Fields of `Side`. There is no composition if the scan is not in Hounsfield units."""
    segments = _segments(course)
    listed = _list_plaques(course, segments, composition)
    values: dict[str, Any] = {
        f"{name}_plaque_volume_ml": _ml(course, segments[name])
        if segments
        else Withheld(course.unnamed)
        for name in ("cca", "ica", "eca")
    }
    values |= {
        "plaque_volume_ml": len(course.plaque_zyx) * course.mask.voxel_ml,
        "plaques": [plaque for plaque, _ in listed],
        "max_plaque_thickness_mm": _max_thickness_mm(course, listed),
    }
    if composition is None:
        names = ("calcified_volume_ml", "low_attenuation_volume_ml", "max_calcium_arc_deg")
        return values | dict.fromkeys(names, Withheld(NOT_HOUNSFIELD))
    return values | {
        "calcified_volume_ml": _ml(course, composition.calcified),
        "low_attenuation_volume_ml": _ml(course, composition.low_attenuation),
        "max_calcium_arc_deg": _arc_deg(course, composition.calcified & ~course.on_external),
    }


def _ml(course: Course, voxels: Flags) -> float:
    return round(np.count_nonzero(voxels) * course.mask.voxel_ml, 4)


def _segments(course: Course) -> dict[Segment, Flags]:
    if not course.external:
        return {}
    main, eca = course.main, course.on_external
    above = course.plaque_along_mm + main.distance_mm[0] >= 0
    return {"cca": ~above & ~eca, "ica": above & ~eca, "eca": eca}


def _list_plaques(
    course: Course, segments: dict[Segment, Flags], composition: Composition | None
) -> list[tuple[Plaque, float]]:
    """Largest first, each with its thickness on the CCA and ICA."""
    mask, listed = course.mask, []
    for number in np.flatnonzero(np.bincount(course.plaque_piece) * mask.voxel_ml >= _SPECK_ML):
        own = course.plaque_piece == number
        counts = {name: np.count_nonzero(own & voxels) for name, voxels in segments.items()}
        segment = max(counts, key=counts.__getitem__, default=None)
        host = course.external if course.external and segment == "eca" else course.main
        on_main_mm = _thickness_mm(course, course.main, own & ~course.on_external)
        thickness_mm = max(on_main_mm, _thickness_mm(course, host, own & course.on_external))
        length_mm = float(np.ptp(host.line.along_of(course.plaque_mm[own])))
        plaque = Plaque(
            volume_ml=_ml(course, own),
            length_mm=round(max(length_mm, min(mask.spacing_zyx_mm)), 1),
            max_thickness_mm=round(thickness_mm, 1) or None if course.is_traced else None,
            calcified_volume_ml=composition and _ml(course, own & composition.calcified),
            low_attenuation_volume_ml=composition
            and _ml(course, own & composition.low_attenuation),
            position_lps_mm=tuple(course.plaque_mm[own].mean(axis=0).round(2)),
            segment=segment,
        )
        listed.append((plaque, on_main_mm))
    return sorted(listed, key=lambda pair: -pair[0].volume_ml)


def _max_thickness_mm(course: Course, listed: list[tuple[Plaque, float]]) -> float | Withheld:
    if listed and not course.is_traced:
        return Withheld(course.unnamed)
    thickest_mm = max((on_main_mm for _, on_main_mm in listed), default=0)
    if not thickest_mm and any(plaque.segment != "eca" for plaque, _ in listed):
        return Withheld(_OFF_THE_LINE)
    return round(thickest_mm, 1)


def _thickness_mm(course: Course, artery: Artery, voxels: Flags) -> float:
    """The longest run through these voxels on a ray from the lumen's centre, within a section."""
    if not voxels.any():
        return 0
    share = _on_rays(course, artery, voxels, _THICKNESS_RAYS)
    starts = np.diff((share > 0).astype(np.int8), prepend=0) > 0
    runs_mm = (share * (starts.cumsum(axis=2) == 1)).sum(axis=2) * _RAY_STEP_MM
    # Neighbouring rays are averaged, or the longest would be the one that best catches the steps.
    return float((runs_mm + np.roll(runs_mm, 1, axis=1) + np.roll(runs_mm, -1, axis=1)).max() / 3)


def _arc_deg(course: Course, calcified: Flags) -> float | Withheld:
    """The widest unbroken angle of calcium about the lumen's centre, in any one section."""
    if not calcified.any():
        return 0
    if not course.is_traced:
        return Withheld(course.unnamed)
    run_mm = _on_rays(course, course.main, calcified, _ARC_RAYS).sum(axis=2) * _RAY_STEP_MM
    # A deposit's side is where a ray meets half as much of it as the rays just within.
    nearby_mm = np.max([np.roll(run_mm, turn, axis=1) for turn in range(-2, 3)], axis=0)
    meets = np.tile(run_mm > np.maximum(nearby_mm / 2, _LEAST_CALCIUM_MM), 2)
    count = meets.cumsum(axis=1)
    unbroken = count - np.maximum.accumulate(np.where(meets, 0, count), axis=1)
    return min(unbroken.max(), _ARC_RAYS) * 360 / _ARC_RAYS


def _on_rays(course: Course, artery: Artery, voxels: Flags, rays: int) -> Floats:
    """[section, ray, step]: how much of each point lies in these plaque voxels, from 0 to 1."""
    voxel_zyx, points_mm, line = course.plaque_zyx[voxels], course.plaque_mm[voxels], artery.line
    corner = voxel_zyx.min(axis=0) - 1
    alone = np.zeros(voxel_zyx.max(axis=0) - corner + 2, np.uint8)
    alone[tuple((voxel_zyx - corner).T)] = 1
    affine = course.mask.affine.copy()
    affine[:3, 3] = to_patient(course.mask, corner)

    section = line.section_at(line.along_of(points_mm))
    apart_mm = np.linalg.norm(points_mm - artery.vessel.centres_mm[section], axis=1)
    margin_mm = max(course.mask.spacing_zyx_mm)
    nearest_mm, farthest_mm = max(apart_mm.min() - margin_mm, 0), apart_mm.max() + margin_mm
    reach_mm = np.arange(nearest_mm, farthest_mm, _RAY_STEP_MM)
    reach_mm = reach_mm[: max(np.searchsorted(reach_mm, _LONGEST_RAY_MM), 1)]
    sections = np.unique(section)
    within_mm = artery.vessel.outline.centre_mm[sections, None, None]
    within_mm = within_mm + directions(rays)[:, None] * reach_mm[:, None]
    return np.nan_to_num(sample(Volume(alone, affine), line.in_space(sections, within_mm)))
