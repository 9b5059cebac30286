"""One vessel's centreline, and the size of its lumen in the planes normal to it.

The area is the lumen's volume in each millimetre of line. That counts partial voxels without a
threshold, so it resolves much less than a voxel on any grid. The settings are ours.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import binary_dilation

from model.report.carotid.centreline.line import STEP_MM, Centreline, fit_centreline
from model.report.carotid.centreline.lumen import Lumen
from model.report.carotid.centreline.outline import Faces, Grid, Outline, fit_outline
from model.report.carotid.centreline.skeleton import Skeleton
from model.report.carotid.centreline.tracing import without_rim
from model.report.carotid.centreline.voxel_graph import at_edge
from model.scans.points import Flags, Floats, Ints, dot, to_patient, unit

_LEAST_BLUR_MM = 0.45  # the SD over which voxels are counted, or half the coarsest voxel
_SHAPE_BLUR_MM = 0.4  # the SD over which a section's centroid and spread are taken
_CENTRING_ROUNDS = 2
_WALL_STEPS_MM = 0.2  # the nearest step of a voxel wall is this much nearer than the true wall
_SHARED_WALL_MM = 0.6  # beyond the inscribed circle, within which a neighbour's wall is ours too
_LEAST_WALLED = 0.5  # the share of a section's outline that must be wall
_CUT_REACH_MM = 2  # along the line, from a voxel at the scan's edge
_END_REACH_MM = 2  # from an end of the line, beyond the vessel's radius
_FUSED_REACH_MM = 3
_JOINED_REACH_MM = 4  # from a junction
_CLOSED_SHARE, _OPEN_REACH_MM = 0.9, 1.5  # a gap is near a section with less wall than that
_KINK_SHARE = 0.6  # the vessel's radius over its bend's
_SPUR_MM = 8  # a shorter branch that leads nowhere is a bulge of the wall


@dataclass(frozen=True, eq=False)
class Vessel:
    """By section. Sizes are NaN where the lumen is cut off or is one with another."""

    line: Centreline
    outline: Outline
    centres_mm: Floats
    diameter_mm: Floats  # the narrowest
    area_mm2: Floats
    ball_mm: Floats  # the diameter of the largest ball about its centre, which is not smoothed
    broken: Flags  # there is no lumen
    joined: Flags  # another vessel opens into it nearby
    unwalled: Flags  # its wall has a gap nearby, from a vessel that touches it or a steep shoulder
    leaves_scan: bool  # at its upper end
    blur_mm: float

    @cached_property
    def kinked(self) -> Flags:
        """Where the vessel bends so sharply that its sections cross each other near the wall."""
        per_mm = np.linalg.norm(np.gradient(self.line.tangents, STEP_MM, axis=0), axis=1)
        sharp = per_mm * np.sqrt(self.area_mm2 / np.pi) > _KINK_SHARE
        return _around(self.line, self.line.along_mm[sharp], _OPEN_REACH_MM)

    def calipers_mm(self, section: int) -> Floats:
        """The two LPS ends of that section's narrowest diameter."""
        return self.line.in_space(np.array([section]), self.outline.calipers_mm[None, section])[0]


@dataclass(frozen=True, eq=False)
class _Voxels:
    """The lumen voxels that may be a path's: its own, and those of the vessels that it meets."""

    index: Ints  # among the lumen's
    points_mm: Floats
    place: Ints  # on the path, of the nearest node
    owned: Flags


def measure_vessel(lumen: Lumen, path: Ints, fused: Ints) -> Vessel:
    """`fused` are the nodes at which the path is one lumen with another vessel."""
    skeleton, mask = lumen.skeleton, lumen.mask
    voxels = _voxels_near(lumen, path)
    blur_mm = max(_LEAST_BLUR_MM, max(mask.spacing_zyx_mm) / 2)
    axis = without_rim(skeleton, without_rim(skeleton, path)[::-1])[::-1]
    line = fit_centreline(skeleton.centre_mm[axis], skeleton.radius_mm[axis])
    for centring in range(_CENTRING_ROUNDS + 1):
        node_mm = line.nearest_mm(skeleton.centre_mm[path])
        inscribed_mm = lumen.wall.index.query(line.points_mm)[0] + _WALL_STEPS_MM
        every_mm, within_mm = line.project(voxels.points_mm, node_mm[voxels.place])
        beyond_mm = np.hypot(*within_mm.T) - inscribed_mm[line.section_at(every_mm)]
        inside = voxels.owned | (beyond_mm < 0)
        along_mm, within_mm = every_mm[inside], within_mm[inside]
        if centring < _CENTRING_ROUNDS:
            centre_mm = _mean(line, along_mm, within_mm, 2 * blur_mm)
            line = fit_centreline(line.in_space(np.arange(len(line)), centre_mm), inscribed_mm)

    near = voxels.owned | (beyond_mm < _SHARED_WALL_MM)
    outline = _outline(lumen, line, voxels.index[near], every_mm[near], along_mm, within_mm)
    area_mm2 = line.density(along_mm, blur_mm) * mask.voxel_ml * 1000
    # At a fork the wider branch claims most of the voxels, which would pinch a healthy neighbour.
    area_mm2 = np.fmax(area_mm2, np.pi * outline.diameter_mm**2 / 4)

    cut_mm = along_mm[at_edge(mask, lumen.graph.voxel_zyx[voxels.index[inside]])]
    twice = path[np.bincount(path)[path] > 1]
    shared = np.isin(path, np.append(fused, twice))
    unknown = _around(line, cut_mm, _CUT_REACH_MM) | _around(line, node_mm[shared], _FUSED_REACH_MM)
    unknown |= (outline.walled < _LEAST_WALLED) | np.isnan(outline.diameter_mm)
    for end in (0, -1):
        reach_mm = skeleton.radius_mm[axis[end]] / 2 + _END_REACH_MM + blur_mm
        unknown |= _around(line, line.along_mm[[end]], reach_mm)
    broken = np.zeros(len(line), bool)
    for at in skeleton.gaps_on(path):
        first, last = np.sort(line.section_at(node_mm[at : at + 2]))
        broken[first : last + 1] = True
    unknown |= _around(line, line.along_mm[broken], _END_REACH_MM)
    diameter_mm, area_mm2 = np.where(unknown, np.nan, [outline.diameter_mm, area_mm2])
    leaves_scan = bool(skeleton.at_edge[path[-1]] or _around(line, cut_mm, 2 * _CUT_REACH_MM)[-1])
    others = [each for each in skeleton.leaving(path, path) if not _is_spur(skeleton, each)]
    joined = _around(line, node_mm[np.isin(path, [each[0] for each in others])], _JOINED_REACH_MM)
    unwalled = _around(line, line.along_mm[outline.walled < _CLOSED_SHARE], _OPEN_REACH_MM)
    centres_mm = line.in_space(np.arange(len(line)), outline.centre_mm)
    ball_mm = 2 * (lumen.wall.index.query(centres_mm)[0] + _WALL_STEPS_MM)
    return Vessel(
        line,
        outline,
        centres_mm,
        diameter_mm,
        area_mm2,
        ball_mm,
        broken,
        joined,
        unwalled,
        leaves_scan,
        blur_mm,
    )


def _is_spur(skeleton: Skeleton, segment: Ints) -> bool:
    return len(skeleton.neighbours[segment[-1]]) == 1 and skeleton.length_mm(segment) < _SPUR_MM


def _voxels_near(lumen: Lumen, path: Ints) -> _Voxels:
    ours, theirs = lumen.skeleton.meetings
    place = np.full(len(lumen.skeleton.radius_mm) + 1, -1)
    place[path] = np.arange(len(path))
    beside = place.copy()
    meets = (place[ours] >= 0) & (place[theirs] < 0)
    beside[theirs[meets]] = place[ours[meets]]
    index = np.flatnonzero(beside[lumen.voxel_node] >= 0)
    node, points_mm = lumen.voxel_node[index], to_patient(lumen.mask, lumen.graph.voxel_zyx[index])
    return _Voxels(index, points_mm, beside[node], place[node] >= 0)


def _outline(
    lumen: Lumen, line: Centreline, near: Ints, near_mm: Floats, along_mm: Floats, within_mm: Floats
) -> Outline:
    """From the faces of the `near` voxels; the last two arguments place the vessel's own voxels."""
    centre_mm = _mean(line, along_mm, within_mm, _SHAPE_BLUR_MM)
    u_mm, v_mm = (within_mm - centre_mm[line.section_at(along_mm)]).T
    moments_mm2 = _mean(line, along_mm, np.c_[u_mm**2, u_mm * v_mm, v_mm**2], _SHAPE_BLUR_MM)
    least_mm2 = min(lumen.mask.spacing_zyx_mm) ** 2 / 24  # or one row of voxels has no width
    spread_mm2 = moments_mm2[:, [[0, 1], [1, 2]]] + least_mm2 * np.eye(2)

    wall, guess_mm = lumen.wall, np.full(len(lumen.voxel_node), np.nan)
    guess_mm[near] = near_mm
    faces = np.flatnonzero(np.isfinite(guess_mm[wall.voxel]))
    face_along_mm, face_mm = line.project(wall.points_mm[faces], guess_mm[wall.voxel[faces]])
    on_line = (face_along_mm > -STEP_MM) & (face_along_mm < line.along_mm[-1] + STEP_MM)
    section = line.section_at(face_along_mm[on_line])
    step_mm = dot(line.axes.take(section, axis=0), wall.step_mm[faces[on_line], None])
    within = Faces(section, face_mm[on_line], step_mm)
    edges_mm = lumen.mask.affine[:3, :3].T
    grid = Grid(np.linalg.norm(edges_mm, axis=1), line.tangents @ unit(edges_mm).T)
    return fit_outline(within, centre_mm, spread_mm2, grid)


def _mean(line: Centreline, along_mm: Floats, values: Floats, blur_mm: float) -> Floats:
    """Of each column of the voxels' values, by section; 0 where there are none."""
    sums = np.stack([line.density(along_mm, blur_mm, column) for column in values.T], axis=1)
    return sums / line.density(along_mm, blur_mm)[:, None].clip(min=0.1)


def _around(line: Centreline, along_mm: Floats, reach_mm: float) -> Flags:
    marked = np.bincount(line.section_at(along_mm), minlength=len(line)) > 0
    return binary_dilation(marked, iterations=round(reach_mm / STEP_MM))
