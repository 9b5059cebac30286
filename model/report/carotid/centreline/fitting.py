"""A smooth centreline along a path, and the lumen's area in the planes normal to it.

Every lumen voxel is dropped onto the line, and the area is the volume per millimetre of line. That
counts partial voxels without a threshold, so it resolves much less than a voxel on any grid.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from model.report.carotid.anatomy.locate import Carotids
from model.report.carotid.centreline.tree import Tree
from model.report.carotid.centreline.voxel_graph import LUMEN, at_edge
from model.scans.points import Floats, Ints, arc_mm, sample, to_patient, unit

STEP_MM = 0.5
_SMOOTHING_MM = (1.6, 4.5)  # in a narrow vessel and in a wide one
_BINS_PER_STEP = 5
_DISC_CENTRES_MM = np.arange(0, 1.6, 0.3)  # off the line
_WALL_STEPS_MM = 0.2  # the nearest step of a voxel wall is this much nearer than the true wall


@dataclass(frozen=True, eq=False)
class Centreline:
    points_mm: Floats  # STEP_MM apart

    @cached_property
    def along_mm(self) -> Floats:
        return np.arange(len(self.points_mm)) * STEP_MM

    @cached_property
    def tangents(self) -> Floats:
        return unit(np.gradient(self.points_mm, axis=0))

    def section_at(self, along_mm: Floats) -> Ints:
        return np.rint(along_mm / STEP_MM).astype(np.intp).clip(0, len(self.points_mm) - 1)

    def rays(self, sections: Ints, count: int) -> Floats:
        """[ray, section, 3]: directions evenly around the line, within each section."""
        tangents = self.tangents[sections]
        across = unit(np.cross(tangents, np.eye(3)[np.abs(tangents).argmin(axis=1)]))
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None, None]
        return np.cos(angles) * across + np.sin(angles) * np.cross(tangents, across)

    def nearest_mm(self, points_mm: Floats) -> Floats:
        """How far along the line its closest point to each of a few points lies."""
        apart_mm = np.linalg.norm(points_mm[:, None] - self.points_mm, axis=2)
        return self.along_mm[apart_mm.argmin(axis=1)]

    def drop(self, points_mm: Floats, guess_mm: Floats) -> tuple[Floats, Floats]:
        """Each point's distance along and from the line. The guess keeps a loop's limbs apart."""
        along_mm = guess_mm
        for _ in range(3):
            section = self.section_at(along_mm)
            offset = points_mm - self.points_mm[section]
            ahead_mm = np.einsum("ij,ij->i", offset, self.tangents[section])
            along_mm = section * STEP_MM + ahead_mm
        return along_mm, np.sqrt((np.einsum("ij,ij->i", offset, offset) - ahead_mm**2).clip(min=0))


@dataclass(frozen=True, eq=False)
class Vessel:
    line: Centreline
    area_mm2: Floats  # by section; NaN where the lumen is cut off or fused with another
    gaps_mm: list[tuple[float, float]]  # stretches where the lumen is broken
    leaves_scan: bool  # at its upper end

    @property
    def diameter_mm(self) -> Floats:
        return 2 * np.sqrt(self.area_mm2 / np.pi)


def fit_centreline(carotids: Carotids, path: Ints, fused: tuple[int, ...] = ()) -> Vessel:
    spheres, mask = carotids.tree.spheres, carotids.mask
    # A voxel where two vessels overlap is in both, so the neighbours' voxels are looked at too.
    ours, theirs = carotids.tree.meetings
    place = np.full(len(spheres.radius_mm) + 1, -1)
    place[path] = np.arange(len(path))
    beside = place.copy()
    meets = (place[ours] >= 0) & (place[theirs] < 0)
    beside[theirs[meets]] = place[ours[meets]]
    near = beside[carotids.voxel_node] >= 0
    voxel_zyx, voxel_node = carotids.lumen.voxel_zyx[near], carotids.voxel_node[near]
    points_mm, owned = to_patient(mask, voxel_zyx), place[voxel_node] >= 0

    def gather(line: Centreline) -> tuple[Floats, Ints]:
        guess_mm = line.nearest_mm(spheres.centre_mm[path])[beside[voxel_node]]
        along_mm, apart_mm = line.drop(points_mm, guess_mm)
        inscribed_mm = carotids.wall.query(line.points_mm)[0] + _WALL_STEPS_MM
        inside = np.flatnonzero(owned | (apart_mm < inscribed_mm[line.section_at(along_mm)]))
        return along_mm[inside], inside

    blur_mm = max(0.45, 0.5 * max(mask.spacing_zyx_mm))
    axis = _without_rim(carotids.tree, _without_rim(carotids.tree, path)[::-1])[::-1]
    line = _smooth(spheres.centre_mm[axis], carotids.wall)
    for _ in range(2):
        along_mm, inside = gather(line)
        offset = points_mm[inside] - line.points_mm[line.section_at(along_mm)]
        count, *sums = (_per_mm(line, along_mm, w, 2 * blur_mm) for w in (None, *offset.T))
        shift = np.stack(sums, axis=1) / count[:, None].clip(min=0.1)
        shift -= line.tangents * np.einsum("ij,ij->i", shift, line.tangents)[:, None]
        line = _smooth(line.points_mm + shift, carotids.wall)
    along_mm, inside = gather(line)
    area_mm2 = _per_mm(line, along_mm, None, blur_mm) * mask.voxel_ml * 1000
    # At a fork the wider branch claims most of the voxels, which would pinch a healthy neighbour.
    forking = np.flatnonzero(_per_mm(line, along_mm[~owned[inside]], None, blur_mm) > 1)
    area_mm2[forking] = np.maximum(area_mm2[forking], _largest_disc_mm2(carotids, line, forking))

    cut_mm = along_mm[at_edge(mask, voxel_zyx[inside])]
    area_mm2[_per_mm(line, cut_mm, None, blur_mm + 0.5) > 0.05] = np.nan
    for end_mm, radius_mm in zip(
        line.along_mm[[0, -1]], spheres.radius_mm[axis[[0, -1]]], strict=True
    ):
        area_mm2[np.abs(line.along_mm - end_mm) < radius_mm / 2 + 2 * blur_mm + 1] = np.nan
    node_mm = line.nearest_mm(spheres.centre_mm[path])
    shared = np.isin(path, fused)
    if shared.any():
        start_mm, stop_mm = node_mm[shared].min() - 3, node_mm[shared].max() + 3
        area_mm2[(line.along_mm > start_mm) & (line.along_mm < stop_mm)] = np.nan
    gaps_mm = [(node_mm[at], node_mm[at + 1]) for at in _breaks(carotids, path) if not shared[at]]
    return Vessel(line, area_mm2, gaps_mm, bool((cut_mm > line.along_mm[-1] - 5).any()))


def _largest_disc_mm2(carotids: Carotids, line: Centreline, sections: Ints) -> Floats:
    """The area of the largest disc of lumen that holds the line, in each of these sections."""
    off_mm = _DISC_CENTRES_MM[:, None, None]
    centres_mm = line.points_mm[sections] + off_mm[..., None] * line.rays(sections, 12)
    radius_mm = carotids.wall.query(centres_mm)[0]
    holds = (radius_mm > off_mm) & (sample(carotids.mask, centres_mm, 0) == LUMEN)
    return np.pi * ((radius_mm + _WALL_STEPS_MM) * holds).max(axis=(0, 1)) ** 2


def _without_rim(tree: Tree, path: Ints) -> Ints:
    """Where a vessel is cut, its first spheres sit in the rim of the cut and not on the axis."""
    radius_mm = tree.spheres.radius_mm[path]
    near_end = tree.along_mm(path) < 2.5 * radius_mm + 3
    return path[np.argmax(radius_mm >= 0.8 * radius_mm[near_end].max()) :]


def _breaks(carotids: Carotids, path: Ints) -> Ints:
    """The steps of a path that were bridged over background or plaque."""
    spheres = carotids.tree.spheres
    joined = set(zip(*carotids.tree.meetings.tolist(), strict=True))
    steps = np.stack([path[:-1], path[1:]], axis=1)
    apart_mm = np.diff(carotids.tree.along_mm(path))
    unlinked = np.array([tuple(step) not in joined for step in steps.tolist()])
    severed = np.diff(spheres.piece[path]) != 0
    return np.flatnonzero(severed | (unlinked & (apart_mm > spheres.radius_mm[steps].sum(axis=1))))


def _per_mm(line: Centreline, along_mm: Floats, weights: Floats | None, blur_mm: float) -> Floats:
    """The density of points along the line, at each section."""
    bin_mm = STEP_MM / _BINS_PER_STEP
    bins = len(line.points_mm) * _BINS_PER_STEP
    span = (-bin_mm / 2, (bins - 0.5) * bin_mm)
    density = np.histogram(along_mm, bins, span, weights=weights)[0] / bin_mm
    return gaussian_filter1d(density, blur_mm / bin_mm, mode="constant")[::_BINS_PER_STEP]


def _smooth(points_mm: Floats, wall: KDTree) -> Centreline:
    """More where the vessel is wide, since there a wobble tilts sections into each other."""
    points_mm = _evenly(points_mm)
    margin = int(8 * _SMOOTHING_MM[1] / STEP_MM)
    padded = np.pad(points_mm, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    smoothed = []
    for sigma in np.divide(_SMOOTHING_MM, STEP_MM):
        once = gaussian_filter1d(padded, sigma, axis=0)
        # Adding back the smoothed residual keeps bends from being cut short.
        smoothed.append((once + gaussian_filter1d(padded - once, sigma, axis=0))[margin:-margin])
    radius_mm = gaussian_filter1d(wall.query(points_mm)[0], 2 / STEP_MM)
    wide = np.interp(radius_mm, (1.5, 4), (0, 1))[:, None]
    return Centreline(_evenly((1 - wide) * smoothed[0] + wide * smoothed[1]))


def _evenly(points_mm: Floats) -> Floats:
    along_mm = arc_mm(points_mm)
    steps_mm = np.arange(0, max(along_mm[-1], 2 * STEP_MM), STEP_MM)
    return np.stack([np.interp(steps_mm, along_mm, axis) for axis in points_mm.T], axis=1)
