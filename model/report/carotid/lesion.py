"""The lesion: its length, the plaque's share of it, and the measures that need its outer wall.

Lumen and plaque together stand for the vessel as it was, since a mask shows no healthy wall.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import label

from model.report.carotid.centreline.line import STEP_MM
from model.report.carotid.course import Course, Withheld
from model.report.carotid.stenosis import GRADED_MM, NARROWED_SHARE, percent_less
from model.scans.points import Flags, Floats

_LEAST_PLAQUE_MM3 = 10  # ours: a mask's false specks are smaller, and so is no lesion

_NO_LESION = "There is no plaque or narrowing on the common or internal carotid."
_NO_PLAQUE = "The mask holds no plaque at the narrowing, so the vessel's outer wall is unknown."


@dataclass(frozen=True, eq=False)
class Lesion:
    worst: int  # its narrowest section or, if it narrows nothing, the one fullest of plaque
    start_mm: float  # along the line
    stop_mm: float


def find_lesion(course: Course, narrowest: int, reference: int | None) -> Lesion | None:
    """The unbroken stretch of the CCA and ICA that has plaque or is narrowed."""
    diameter_mm = course.main.vessel.diameter_mm
    normal_mm = np.nan if reference is None else diameter_mm[reference]
    narrowed = diameter_mm < NARROWED_SHARE * normal_mm
    with_plaque = _plaque_sections(course)
    burden = np.where(with_plaque & _graded(course), _burden(course), np.nan)
    if narrowed[narrowest] or (reference is None and with_plaque[narrowest]):
        worst = narrowest
    elif np.isfinite(burden).any():
        worst = int(np.nanargmax(burden))
    else:
        return None
    stretch = label(with_plaque | narrowed)[0]
    own, line = stretch == stretch[worst], course.main.line
    # The plaque's area is smoothed along the vessel, so its ends are taken from its voxels.
    along_mm = course.plaque_along_mm[~course.on_external]
    ends_mm = np.append(along_mm[own[line.section_at(along_mm)]], line.along_mm[own & narrowed])
    ends_mm = np.append(ends_mm, line.along_mm[worst])
    return Lesion(worst, ends_mm.min() - STEP_MM / 4, ends_mm.max() + STEP_MM / 4)


def length_mm(lesion: Lesion | None) -> float:
    return lesion.stop_mm - lesion.start_mm if lesion else 0


def worst_burden_percent(course: Course) -> float:
    burden = _burden(course)[_plaque_sections(course) & _graded(course)]
    return 100 * float(np.nan_to_num(burden).max(initial=0))


def lesion_burden_percent(course: Course, lesion: Lesion | None) -> float:
    if lesion is None:
        return 0
    along_mm, lumen_mm2 = course.main.line.along_mm, course.main.vessel.area_mm2
    own = (along_mm >= lesion.start_mm) & (along_mm <= lesion.stop_mm) & np.isfinite(lumen_mm2)
    plaque_mm2 = course.plaque_area_mm2[own].sum()
    return 100 * float(plaque_mm2 / (plaque_mm2 + lumen_mm2[own].sum()))


def ecst_percent(course: Course, lesion: Lesion | None) -> int | Withheld:
    if lesion is None:
        return 0
    if not course.has_plaque[lesion.worst]:
        return Withheld(_NO_PLAQUE)
    outer_mm = 2 * np.sqrt(_outer_mm2(course, lesion) / np.pi)
    return percent_less(course.main.vessel.diameter_mm[lesion.worst], outer_mm)


def remodelling_index(course: Course, lesion: Lesion | None, reference: int) -> float | Withheld:
    if lesion is None:
        return Withheld(_NO_LESION)
    if not course.has_plaque[lesion.worst]:
        return Withheld(_NO_PLAQUE)
    return _outer_mm2(course, lesion) / float(course.main.vessel.area_mm2[reference])


def _outer_mm2(course: Course, lesion: Lesion) -> float:
    return float((course.main.vessel.area_mm2 + course.plaque_area_mm2)[lesion.worst])


def _burden(course: Course) -> Floats:
    return course.plaque_area_mm2 / (course.plaque_area_mm2 + course.main.vessel.area_mm2)


def _plaque_sections(course: Course) -> Flags:
    stretch = label(course.has_plaque)[0]
    volume_mm3 = np.bincount(stretch, course.plaque_area_mm2) * STEP_MM
    return course.has_plaque & (volume_mm3[stretch] >= _LEAST_PLAQUE_MM3)


def _graded(course: Course) -> Flags:
    distance_mm = course.main.distance_mm
    if course.bifurcation_mm is None:
        return np.ones(len(distance_mm), bool)
    return (distance_mm >= GRADED_MM[0]) & (distance_mm <= GRADED_MM[1])
