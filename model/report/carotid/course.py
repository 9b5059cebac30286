"""One carotid as traced: its CCA and ICA as one line, its ECA, and the plaque on each.

The limits are ours.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import binary_dilation

from model.report.carotid.anatomy.bifurcation import fits_poorly, is_plain
from model.report.carotid.anatomy.branches import name_branches
from model.report.carotid.anatomy.candidate import SHARPEST_KINK_DEG
from model.report.carotid.anatomy.locate import Carotids
from model.report.carotid.anatomy.misfit import comes_from
from model.report.carotid.centreline.line import STEP_MM, Centreline
from model.report.carotid.centreline.vessel import Vessel, measure_vessel
from model.report.carotid.stenosis import (
    NO_BIFURCATION,
    Narrowing,
    envelope_mm,
    has_lesion,
    narrowing_of_carotid,
    narrowing_of_unforked,
)
from model.scans.points import Flags, Floats, Ints, point_index, to_patient
from model.scans.volume import Volume

_LEFTWARD = {"left": 1, "right": -1, "unknown_side": 0}
_EXTERNAL_TRACED_MM = (15, 80)  # below the bifurcation and above it
_EXTERNAL_MEASURED_MM = (5, 35)  # from the bifurcation
_EXTERNAL_BEGINS_MM = 3  # nearer the bifurcation, plaque is the bulb's or the CCA's
_LEAST_PLAQUE_MM2 = 0.7  # in a section; less is a speck
_PLAQUE_MARGIN_MM = 1
_STUMP_MM = 18

_WHICH_BRANCH = "The internal carotid cannot be told from the external one."
_STUMP = "One branch ends in the neck, by an occlusion or by an error in the mask."
_WHICH_FORK = "The vessel divides or meets others, but no one fork is plainly the bifurcation."


@dataclass(frozen=True)
class Withheld:
    """Stands for a value that cannot be measured."""

    reason: str


@dataclass(frozen=True, eq=False)
class Artery:
    vessel: Vessel
    distance_mm: Floats  # of each section: from the bifurcation, or else from the lower end

    @property
    def line(self) -> Centreline:
        return self.vessel.line

    def outside_mm(self, points_mm: Floats) -> Floats:
        """How far each point lies outside the lumen as it would be without its stenoses."""
        apart_mm, section = point_index(self.line.points_mm).query(points_mm)
        healthy_mm = envelope_mm(self.vessel.diameter_mm)
        return apart_mm - np.nan_to_num(healthy_mm[section] / 2)


@dataclass(frozen=True, eq=False)
class Course:
    mask: Volume
    lumen_zyx: Ints
    plaque_zyx: Ints
    plaque_piece: Ints  # the connected plaque that each voxel is part of
    main: Artery  # the CCA and the ICA; the CCA alone if the ICA is not known
    external: Artery | None = None
    bifurcation_mm: Floats | None = None
    unnamed: str = ""  # why the ICA and the ECA are not known
    contested: bool = False  # the signs name them, but not plainly
    sure_mm: float = np.inf  # how far up the ICA is followed beyond doubt

    @property
    def is_traced(self) -> bool:
        """Whether the main line runs to the carotid's end, and so past all its plaque."""
        return self.unnamed in ("", NO_BIFURCATION)

    @cached_property
    def plaque_mm(self) -> Floats:
        return to_patient(self.mask, self.plaque_zyx)

    @cached_property
    def on_external(self) -> Flags:
        """For each plaque voxel, whether it lies in the ECA's wall."""
        if not (external := self.external):
            return np.zeros(len(self.plaque_mm), bool)
        nearer = external.outside_mm(self.plaque_mm) < self.main.outside_mm(self.plaque_mm)
        section = external.line.section_at(external.line.nearest_mm(self.plaque_mm))
        return nearer & (external.distance_mm[section] > _EXTERNAL_BEGINS_MM)

    @cached_property
    def plaque_along_mm(self) -> Floats:
        """For each plaque voxel, on the main line."""
        return self.main.line.along_of(self.plaque_mm)

    @cached_property
    def plaque_area_mm2(self) -> Floats:
        """In each section of the main line."""
        along_mm, blur_mm = self.plaque_along_mm[~self.on_external], self.main.vessel.blur_mm
        return self.main.line.density(along_mm, blur_mm) * self.mask.voxel_ml * 1000

    @property
    def has_plaque(self) -> Flags:
        return self.plaque_area_mm2 > _LEAST_PLAQUE_MM2

    @property
    def external_diameter_mm(self) -> float | None:
        if not self.external:
            return None
        start_mm, stop_mm = _EXTERNAL_MEASURED_MM
        distance_mm, diameter_mm = self.external.distance_mm, self.external.vessel.diameter_mm
        kept = (distance_mm > start_mm) & (distance_mm < stop_mm) & np.isfinite(diameter_mm)
        return float(np.median(diameter_mm[kept])) if kept.any() else None


def trace_course(carotids: Carotids, side: str) -> Course:
    """With the ICA that the anatomy names, if it names one."""
    carotid = carotids.by_side[side]
    if not carotid.branches or carotid.doubtful:
        return course_through(carotids, side, None)
    follower = carotids.lumen.follower
    naming = name_branches(follower, carotid, _LEFTWARD[side], carotids.plaque_mm3)
    if naming and not comes_from(
        follower, carotid.branches[naming.internal].path, carotid.trunk[::-1], carotid.calibre_mm
    ):
        naming = None  # the ICA runs on down past this fork, so the trunk may be a vein
    course = course_through(carotids, side, naming.internal if naming else None)
    if not (naming and naming.contested and course.external):
        return course
    # Calling a carotid healthy on weak signs could hide the stenosis in its other branch.
    internal, external = (
        has_lesion(a.vessel, a.distance_mm) for a in (course.main, course.external)
    )
    if fits_poorly(carotid) or (external and not internal):
        return course_through(carotids, side, None)
    return replace(course, contested=True)


def course_through(carotids: Carotids, side: str, internal: int | None) -> Course:
    """`internal` says which of the carotid's two branches is the ICA."""
    lumen, carotid, skeleton = carotids.lumen, carotids.by_side[side], carotids.lumen.skeleton
    in_lumen, in_plaque = carotids.voxels_of(side)
    plaque = carotids.plaque
    voxels = (
        lumen.mask,
        lumen.graph.voxel_zyx[in_lumen],
        plaque.voxel_zyx[in_plaque],
        plaque.piece[plaque.voxel_cell[in_plaque]],
    )
    forks = internal is not None or (
        bool(carotid.branches) and not carotid.doubtful and is_plain(carotid)
    )
    bifurcation_mm = skeleton.centre_mm[carotid.trunk[-1]] if forks else None
    paths = [branch.path[1:] for branch in carotid.branches]
    fused = np.intersect1d(paths[0], paths[1]) if paths else np.empty(0, np.intp)

    def artery(*parts: Ints) -> Artery:
        vessel = measure_vessel(lumen, np.concatenate(parts), fused)
        origin_mm = 0 if bifurcation_mm is None else vessel.line.nearest_mm(bifurcation_mm)
        return Artery(vessel, vessel.line.along_mm - origin_mm)

    if internal is None:
        unnamed = _WHICH_FORK if carotid.doubtful or carotid.branches else NO_BIFURCATION
        if forks:
            stumps = [
                p
                for p in paths
                if skeleton.length_mm(p) < _STUMP_MM and not skeleton.at_edge[p[-1]]
            ]
            unnamed = _STUMP if stumps else _WHICH_BRANCH
        return Course(*voxels, artery(carotid.trunk), None, bifurcation_mm, unnamed)
    below_mm, above_mm = _EXTERNAL_TRACED_MM
    external = artery(
        skeleton.between(carotid.trunk[::-1], 0, below_mm)[::-1],
        skeleton.between(paths[1 - internal], 0, above_mm),
    )
    main, route = artery(carotid.trunk, paths[internal]), carotid.branches[internal]
    corners_mm = skeleton.along_mm(route.path)[skeleton.turns_deg(route.path) > SHARPEST_KINK_DEG]
    sure_mm = corners_mm.min(initial=route.sure_mm)
    return Course(*voxels, main, external, bifurcation_mm, sure_mm=sure_mm)


def find_narrowing(course: Course) -> Narrowing:
    if not course.is_traced:
        return Narrowing(reason=course.unnamed)
    main = course.main
    if course.unnamed:
        return narrowing_of_unforked(main.vessel)
    diseased = binary_dilation(course.has_plaque, iterations=round(_PLAQUE_MARGIN_MM / STEP_MM))
    return narrowing_of_carotid(
        main.vessel, main.distance_mm, diseased, course.sure_mm, course.external_diameter_mm
    )
