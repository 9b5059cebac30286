"""One carotid's measurements, with a reason for each that cannot be made."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from model.report.carotid import plaque, stenosis
from model.report.carotid.anatomy.branches import name_branches
from model.report.carotid.anatomy.candidates import Candidate
from model.report.carotid.anatomy.locate import Carotids
from model.report.carotid.centreline.fitting import Vessel, fit_centreline
from model.report.carotid.centreline.voxel_graph import at_edge
from model.report.carotid.schema import NEAR_BIFURCATION_MM, Profile, Side
from model.report.carotid.stenosis import NO_BIFURCATION, Narrowing
from model.scans.points import Flags, Floats, to_patient
from model.scans.volume import Volume

_LEFTWARD = {"left": 1, "right": -1, "unknown_side": 0}
_ARTERIAL_HU = (100, 1000)
_EXTERNAL_MEASURED_MM = (5, 35)  # from the bifurcation

_WHICH_BRANCH = "The internal carotid cannot be told from the external one."
_CONTESTED = (
    "The branches of {} differ from the usual in position or size: check that the one measured is "
    "the internal."
)
_NOT_GRADED = (
    "The lumen of {} is narrower than its reported minimum %.0f mm %s the bifurcation, outside the "
    "stretch that is graded."
)
_NEAR_OCCLUSION = "Possible near-occlusion: the distal internal carotid is too narrow to grade by."
_CUT_OFF = f"The scan ends within {NEAR_BIFURCATION_MM} mm of the bifurcation."
_NOT_HU = "The lumen's values are not those of a CT angiogram in Hounsfield units."
_OFF_THE_LINE = "No plaque lies in a cross-section of the carotid."


@dataclass(frozen=True, eq=False)
class Course:
    """A carotid as traced, before it is compared with the opposite one."""

    vessels: list[Vessel]  # the measured line, then the external carotid's if it is known
    distance_mm: Floats  # of each section of the measured line
    bifurcation_mm: Floats | None
    narrowing: Narrowing
    external_mm: float = np.nan
    doubts: tuple[str, ...] = ()  # warnings, with a place for the carotid's name


def trace(carotids: Carotids, side: str) -> Course:
    tree, carotid = carotids.tree, carotids.by_side[side]
    if not carotid.branches:
        vessel = fit_centreline(carotids, carotid.trunk)
        return Course(
            [vessel], vessel.line.along_mm, None, stenosis.narrowing_of_plain_vessel(vessel)
        )

    bifurcation_mm = tree.spheres.centre_mm[carotid.trunk[-1]]
    branches = name_branches(tree, carotid, _LEFTWARD[side])
    if not branches:
        return _unnamed(carotids, carotid, bifurcation_mm)
    vessels = [
        fit_centreline(carotids, np.append(carotid.trunk, branch[1:]), carotid.fused)
        for branch in (branches.internal, branches.external)
    ]
    distances_mm = [_distances_mm(vessel, bifurcation_mm) for vessel in vessels]
    plaque_mm = to_patient(carotids.mask, carotids.plaque.voxel_zyx[carotids.voxels_of(side)[1]])
    diseased = plaque.diseased_sections(vessels, plaque_mm)
    narrowing = stenosis.narrowing_of_carotid(vessels[0], distances_mm[0], diseased)
    if branches.contested:
        # Calling a carotid healthy on weak signs could hide the stenosis in its other branch.
        internal, external = (
            stenosis.has_lesion(vessel.diameter_mm[distance_mm > 0])
            for vessel, distance_mm in zip(vessels, distances_mm, strict=True)
        )
        if external and not internal:
            return _unnamed(carotids, carotid, bifurcation_mm)
    start_mm, stop_mm = _EXTERNAL_MEASURED_MM
    widths_mm = vessels[1].diameter_mm[(distances_mm[1] > start_mm) & (distances_mm[1] < stop_mm)]
    widths_mm = widths_mm[np.isfinite(widths_mm)]
    external_mm = float(np.median(widths_mm)) if len(widths_mm) else np.nan
    doubts: tuple[str, ...] = (_CONTESTED,) if branches.contested else ()
    if narrowing.narrowest is not None and (
        at_mm := stenosis.tighter_lesion_mm(vessels[0], distances_mm[0], narrowing.narrowest)
    ):
        doubts += (_NOT_GRADED % (abs(at_mm), "above" if at_mm > 0 else "below"),)
    return Course(vessels, distances_mm[0], bifurcation_mm, narrowing, external_mm, doubts)


def _unnamed(carotids: Carotids, carotid: Candidate, bifurcation_mm: Floats) -> Course:
    """The common carotid alone, since neither branch can be called the internal."""
    common = fit_centreline(carotids, carotid.trunk, carotid.fused)
    distance_mm = _distances_mm(common, bifurcation_mm)
    return Course([common], distance_mm, bifurcation_mm, Narrowing(reason=_WHICH_BRANCH))


def _distances_mm(vessel: Vessel, origin_mm: Floats) -> Floats:
    return vessel.line.along_mm - vessel.line.nearest_mm(origin_mm[None])


def measure_side(
    carotids: Carotids, scan: Volume, side: str, course: Course, opposite_mm: float | None
) -> Side:
    """`opposite_mm` is the other side's reference diameter."""
    lumen, plaques = carotids.voxels_of(side)
    values = {
        "lumen_volume_ml": round(lumen.sum() * carotids.mask.voxel_ml, 4),
        "plaque_volume_ml": round(plaques.sum() * carotids.mask.voxel_ml, 4),
        "profile": _profile(course),
        **_near_bifurcation(carotids, course, lumen, plaques),
        **_plaque_values(carotids, scan, course, lumen, plaques),
        **_lumen_values(course, opposite_mm),
    }
    reasons = {name: value.reason for name, value in values.items() if isinstance(value, _Null)}
    return Side(**{n: v for n, v in values.items() if n not in reasons}, null_reasons=reasons)


@dataclass(frozen=True)
class _Null:
    reason: str


def _profile(course: Course) -> Profile:
    def listed(values: Floats) -> list[float | None]:
        return [None if np.isnan(value) else value for value in values.round(2).tolist()]

    vessel = course.vessels[0]
    return Profile(
        distance_mm=course.distance_mm.round(2).tolist(),
        diameter_mm=listed(vessel.diameter_mm),
        area_mm2=listed(vessel.area_mm2),
        position_lps_mm=vessel.line.points_mm.round(2).tolist(),
    )


def _near_bifurcation(
    carotids: Carotids, course: Course, lumen: Flags, plaques: Flags
) -> dict[str, Any]:
    names = ("lumen_volume_near_bifurcation_ml", "plaque_volume_near_bifurcation_ml")
    if course.bifurcation_mm is None:
        return dict.fromkeys((*names, "bifurcation_lps_mm"), _Null(NO_BIFURCATION))
    mask = carotids.mask
    near = [
        zyx[
            np.linalg.norm(to_patient(mask, zyx) - course.bifurcation_mm, axis=1)
            <= NEAR_BIFURCATION_MM
        ]
        for zyx in (carotids.lumen.voxel_zyx[lumen], carotids.plaque.voxel_zyx[plaques])
    ]
    cut_off = at_edge(mask, near[0]).any()
    volumes = [_Null(_CUT_OFF) if cut_off else round(len(zyx) * mask.voxel_ml, 4) for zyx in near]
    position = course.bifurcation_mm.round(2).tolist()
    return dict(zip(names, volumes, strict=True), bifurcation_lps_mm=position)


def _plaque_values(
    carotids: Carotids, scan: Volume, course: Course, lumen: Flags, plaques: Flags
) -> dict[str, Any]:
    lumen_hu = np.median(scan.voxels[tuple(carotids.lumen.voxel_zyx[lumen].T)])
    in_hu = _ARTERIAL_HU[0] <= lumen_hu <= _ARTERIAL_HU[1]
    listed = plaque.list_plaques(carotids, plaques, course.vessels, scan if in_hu else None)
    thickness = [each.max_thickness_mm for each in listed if each.max_thickness_mm]
    attenuation = plaque.attenuation_ml(carotids.mask, scan, carotids.plaque.voxel_zyx[plaques])
    return {
        "plaques": listed,
        "max_plaque_thickness_mm": max(thickness, default=_Null(_OFF_THE_LINE) if listed else 0),
        "calcified_volume_ml": attenuation[0] if in_hu else _Null(_NOT_HU),
        "low_attenuation_volume_ml": attenuation[1] if in_hu else _Null(_NOT_HU),
    }


def _lumen_values(course: Course, opposite_mm: float | None) -> dict[str, Any]:
    vessel, narrowing = course.vessels[0], course.narrowing
    values: dict[str, Any] = {
        name: _Null(narrowing.reason)
        for name in Side.model_fields
        if name.startswith(("min_lumen_", "reference_", "stenosis_"))
    }
    if (at := narrowing.narrowest) is None:
        return values
    narrowest_mm = float(vessel.diameter_mm[at])
    values.update(
        min_lumen_diameter_mm=round(narrowest_mm, 2),
        min_lumen_area_mm2=round(vessel.area_mm2[at], 2),
        min_lumen_distance_mm=round(course.distance_mm[at], 2),
        min_lumen_position_lps_mm=vessel.line.points_mm[at].round(2).tolist(),
    )
    distal_mm = narrowing.reference_mm
    if narrowing.reference is None or distal_mm is None:
        return values
    collapsed = stenosis.may_be_near_occlusion(
        narrowest_mm, distal_mm, opposite_mm, course.external_mm
    )
    percent, grade = stenosis.nascet(narrowest_mm, distal_mm)
    return values | {
        "reference_diameter_mm": round(distal_mm, 2),
        "reference_distance_mm": round(course.distance_mm[narrowing.reference], 2),
        "possible_near_occlusion": collapsed,
        "stenosis_nascet_percent": _Null(_NEAR_OCCLUSION) if collapsed else percent,
        "stenosis_grade": _Null(_NEAR_OCCLUSION) if collapsed else grade,
    }
