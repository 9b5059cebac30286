"""One carotid's values, with a reason for each that cannot be measured.

All of them follow from a `Course` and a `Narrowing`, however those two were arrived at.
"""

from typing import Any

import numpy as np

from model.report.carotid import attenuation, lesion, stenosis, vessel_geometry
from model.report.carotid.centreline.voxel_graph import at_edge
from model.report.carotid.course import Course, Withheld
from model.report.carotid.plaque import plaque_values
from model.report.carotid.schema import NEAR_BIFURCATION_MM, Profile, Side
from model.report.carotid.stenosis import Narrowing
from model.scans.points import Floats, to_patient
from model.scans.volume import Volume

_NEAR_OCCLUSION = "Possible near-occlusion: the distal internal carotid is too narrow to grade by."
_CUT_OFF = f"The scan ends within {NEAR_BIFURCATION_MM} mm of the bifurcation."

# The decimal places in report.json, by the end of a field's name.
_DIGITS = {"_ml": 4, "_percent": None, "_deg": None, "_hu": None, "_tortuosity": 3, "": 2}
_GRADED = (
    "stenosis_nascet_percent",
    "stenosis_grade",
    "stenosis_area_percent",
    "stenosis_ecst_percent",
    "remodelling_index",
)


def measure_side(
    course: Course, narrowing: Narrowing, scan: Volume, opposite_mm: float | None
) -> Side:
    """`opposite_mm` is the other side's reference diameter."""
    in_hounsfield = attenuation.is_hounsfield(course, scan)
    composition = attenuation.find_composition(course, scan) if in_hounsfield else None
    values = {
        "lumen_volume_ml": len(course.lumen_zyx) * course.mask.voxel_ml,
        "bifurcation_angle_deg": vessel_geometry.bifurcation_angle_deg(course),
        "ica_tortuosity": vessel_geometry.ica_tortuosity(course),
        "profile": _profile(course),
        **_near_bifurcation(course),
        **plaque_values(course, composition),
        **_narrowing_values(course, narrowing, scan, opposite_mm),
    }
    if not in_hounsfield:
        values["perivascular_fat_hu"] = Withheld(attenuation.NOT_HOUNSFIELD)
    # Whatever has no value by now needs a section that the narrowing lacks.
    unmeasured = Side.model_fields.keys() - values.keys() - {"null_reasons"}
    values |= dict.fromkeys(unmeasured, Withheld(narrowing.reason))
    reasons = {
        n: values[n].reason for n in Side.model_fields if isinstance(values.get(n), Withheld)
    }
    known = {name: _rounded(name, value) for name, value in values.items() if name not in reasons}
    return Side(**known, null_reasons=reasons)


def reference_diameter_mm(course: Course, narrowing: Narrowing) -> float | None:
    at = narrowing.reference
    return None if at is None else float(course.main.vessel.diameter_mm[at])


def _rounded(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.round(2).tolist()
    if isinstance(value, float):
        return round(value, next(n for ending, n in _DIGITS.items() if name.endswith(ending)))
    return value


def _profile(course: Course) -> Profile:
    def listed(values: Floats) -> list[float | None]:
        return [None if np.isnan(value) else value for value in values.round(2).tolist()]

    vessel = course.main.vessel
    return Profile(
        distance_mm=course.main.distance_mm.round(2).tolist(),
        diameter_mm=listed(vessel.diameter_mm),
        area_mm2=listed(vessel.area_mm2),
        position_lps_mm=vessel.line.points_mm.round(2).tolist(),
    )


def _near_bifurcation(course: Course) -> dict[str, Any]:
    names = ("lumen_volume_near_bifurcation_ml", "plaque_volume_near_bifurcation_ml")
    mask, centre_mm = course.mask, course.bifurcation_mm
    if centre_mm is None:
        return dict.fromkeys((*names, "bifurcation_lps_mm"), Withheld(course.unnamed))
    near = [
        zyx[np.linalg.norm(to_patient(mask, zyx) - centre_mm, axis=1) <= NEAR_BIFURCATION_MM]
        for zyx in (course.lumen_zyx, course.plaque_zyx)
    ]
    cut_off = at_edge(mask, near[0]).any()
    volumes = [Withheld(_CUT_OFF) if cut_off else len(zyx) * mask.voxel_ml for zyx in near]
    return dict(zip(names, volumes, strict=True), bifurcation_lps_mm=centre_mm)


def _narrowing_values(
    course: Course, narrowing: Narrowing, scan: Volume, opposite_mm: float | None
) -> dict[str, Any]:
    narrowest, reference, vessel = narrowing.narrowest, narrowing.reference, course.main.vessel
    if narrowest is None:
        return {}
    found = lesion.find_lesion(course, narrowest, reference)
    values = _section_values(course, "min_lumen", narrowest) | {
        "min_lumen_equivalent_diameter_mm": 2 * np.sqrt(vessel.area_mm2[narrowest] / np.pi),
        "lesion_length_mm": lesion.length_mm(found),
        "max_plaque_burden_percent": lesion.worst_burden_percent(course),
        "lesion_plaque_burden_percent": lesion.lesion_burden_percent(course, found),
    }
    if found or course.external:
        worst = found.worst if found else None
        values["perivascular_fat_hu"] = attenuation.perivascular_fat_hu(course, scan, worst)
    if reference is None:
        return values
    least_mm, distal_mm = vessel.diameter_mm[[narrowest, reference]].tolist()
    collapsed = stenosis.may_be_near_occlusion(
        least_mm, distal_mm, opposite_mm, course.external_diameter_mm
    )
    values |= _section_values(course, "reference", reference)
    values["possible_near_occlusion"] = collapsed
    if collapsed:
        return values | dict.fromkeys(_GRADED, Withheld(_NEAR_OCCLUSION))
    percent = stenosis.percent_less(least_mm, distal_mm)
    return values | {
        "stenosis_nascet_percent": percent,
        "stenosis_grade": stenosis.grade_of(percent, has_plaque=found is not None),
        "stenosis_area_percent": stenosis.percent_less(*vessel.area_mm2[[narrowest, reference]]),
        "stenosis_ecst_percent": lesion.ecst_percent(course, found),
        "remodelling_index": lesion.remodelling_index(course, found, reference),
    }


def _section_values(course: Course, name: str, at: int) -> dict[str, Any]:
    vessel = course.main.vessel
    return {
        f"{name}_diameter_mm": vessel.diameter_mm[at],
        f"{name}_area_mm2": vessel.area_mm2[at],
        f"{name}_distance_mm": course.main.distance_mm[at],
        f"{name}_position_lps_mm": vessel.centres_mm[at],
        f"{name}_calipers_lps_mm": vessel.calipers_mm(at),
    }
