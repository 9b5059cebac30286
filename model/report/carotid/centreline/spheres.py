"""The lumen as chains of inscribed spheres, linked where blood can pass from one to the next.

The thresholds are ours, set on the trees of tests/model/report/carotid/trees.py.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from model.report.carotid.centreline.voxel_graph import VoxelGraph
from model.scans.points import Flags, Floats, Ints, unit

_WIDEST_RADIUS_MM = 6.5  # anything wider is a great vessel, and its true size does not matter
_SPECK_ML = 0.01  # a smaller island is no vessel
_DEPTH_TOLERANCE = 0.03  # a share of the depth, which spares the search most of its time
_RIDGE_SLOPE = 0.55  # depth rises faster than this towards the axis from any point off it
_WAIST_SHARE = 0.78  # of a radius: less is a passage between vessels, and not one vessel going on
_LEAST_SPACING_MM = 1.5  # between spheres, which is about one cell's diagonal
_SPACING_SHARE = 0.5  # of a radius, between spheres of like size
_SHADOW_SHARE = 1.2  # of a radius, within which a much smaller sphere is the same vessel's
_OPPOSED_COSINE = -0.3  # between two directions in which a vessel runs on
_CENTRING_MM = 0.45  # half a cell: how far a cell's centre may lie from the vessel's axis


@dataclass(frozen=True, eq=False)
class InscribedSpheres:
    """The widest come first."""

    centre_mm: Floats
    radius_mm: Floats
    piece: Ints  # the connected component of the mask that holds each sphere
    links: Ints  # [2, links]
    waist_mm: Floats  # the radius of the passage along each link
    contacts: Ints  # [2, pairs] of spheres in vessels that only touch
    cell_sphere: Ints  # the sphere each cell belongs to; -1 in specks

    @property
    def link_mm(self) -> Floats:
        return np.linalg.norm(np.subtract(*self.centre_mm[self.links]), axis=1)


def fit_spheres(lumen: VoxelGraph, wall: KDTree, voxel_ml: float) -> InscribedSpheres:
    depth_mm = wall.query(
        lumen.centre_mm, eps=_DEPTH_TOLERANCE, distance_upper_bound=_WIDEST_RADIUS_MM
    )[0]
    depth_mm = depth_mm.clip(max=_WIDEST_RADIUS_MM)
    first, second = lumen.links
    slope = (depth_mm[second] - depth_mm[first]) / lumen.link_mm
    ridge = (np.bincount(lumen.piece[lumen.voxel_cell]) * voxel_ml >= _SPECK_ML)[lumen.piece]
    ridge[first[slope > _RIDGE_SLOPE]] = ridge[second[slope < -_RIDGE_SLOPE]] = False
    seeds = np.flatnonzero(ridge)
    seeds = seeds[_spread(lumen.centre_mm[seeds], depth_mm[seeds], lumen.piece[seeds])]
    centre_mm, radius_mm = lumen.centre_mm[seeds], depth_mm[seeds]

    cell_sphere = lumen.nearest(seeds, radius_mm)
    crossing = lumen.links[:, cell_sphere[first] != cell_sphere[second]]
    ends = np.sort(cell_sphere[crossing], axis=0)
    keys, which = np.unique(ends[0] * len(seeds) + ends[1], return_inverse=True)
    links = np.array(np.divmod(keys, len(seeds)))
    waist_mm = np.zeros(len(keys))
    np.maximum.at(waist_mm, which, depth_mm[crossing].min(axis=0))

    touching = _only_touching(centre_mm, radius_mm, links, waist_mm)
    return InscribedSpheres(
        *_centred(centre_mm, radius_mm, wall),
        lumen.piece[seeds],
        links[:, ~touching],
        waist_mm[~touching],
        links[:, touching],
        cell_sphere,
    )


def _centred(centre_mm: Floats, radius_mm: Floats, wall: KDTree) -> tuple[Floats, Floats]:
    """Each sphere moved away from the nearest wall, if it can then be wider."""
    nearest = wall.query(centre_mm, eps=_DEPTH_TOLERANCE)[1]
    away = unit(centre_mm - wall.data[nearest])
    tried_mm = centre_mm + _CENTRING_MM * np.array([0, 0.5, 1])[:, None, None] * away
    depth_mm = np.vstack([radius_mm, wall.query(tried_mm[1:], eps=_DEPTH_TOLERANCE)[0]])
    best = depth_mm.clip(max=_WIDEST_RADIUS_MM).argmax(axis=0), np.arange(len(radius_mm))
    return tried_mm[best], depth_mm[best].clip(max=_WIDEST_RADIUS_MM)


def _spread(centre_mm: Floats, radius_mm: Floats, piece: Ints) -> Ints:
    """Widest first, keeps ridge points that are neither close to a kept one nor in its shadow."""
    index = KDTree(centre_mm)
    free = np.ones(len(centre_mm), bool)
    kept = []
    for point in np.lexsort([*centre_mm.round(3).T, -radius_mm.round(3)]).tolist():
        if not free[point]:
            continue
        kept.append(point)
        radius = radius_mm[point]
        near = np.array(index.query_ball_point(centre_mm[point], radius + _LEAST_SPACING_MM))
        apart = np.linalg.norm(centre_mm[near] - centre_mm[point], axis=1)
        shadow = (apart < _SHADOW_SHARE * radius) | (
            apart + radius_mm[near] < radius + _LEAST_SPACING_MM
        )
        covered = (apart <= max(_SPACING_SHARE * radius, _LEAST_SPACING_MM)) | (
            shadow & (radius_mm[near] < _WAIST_SHARE * radius)
        )
        free[near[covered & (piece[near] == piece[point])]] = False
    return np.array(kept, dtype=np.intp)


def _only_touching(centre_mm: Floats, radius_mm: Floats, links: Ints, waist_mm: Floats) -> Flags:
    """A waist between two vessels that each run on both ways. A stenosis joins two ends instead."""
    # A sphere off the axis stands for the widest one that holds its centre; the widest come first.
    wide, narrow = links
    holds = np.linalg.norm(centre_mm[wide] - centre_mm[narrow], axis=1) < radius_mm[wide]
    host = np.arange(len(centre_mm))
    np.minimum.at(host, narrow[holds], wide[holds])
    hosts = host[links]
    waisted = (
        (waist_mm < _WAIST_SHARE * radius_mm[hosts].min(axis=0)) & (hosts[0] != hosts[1]) & ~holds
    )
    neighbours: list[set[int]] = [set() for _ in centre_mm]
    for first, second in links[:, ~waisted].T.tolist():
        neighbours[first].add(second)
        neighbours[second].add(first)
    runs_on = np.zeros(len(centre_mm), bool)
    for sphere in np.unique(hosts[:, waisted]):
        near = list(neighbours[sphere].union(*(neighbours[other] for other in neighbours[sphere])))
        offset_mm = centre_mm[near] - centre_mm[sphere]
        headings = unit(offset_mm[np.linalg.norm(offset_mm, axis=1) > radius_mm[sphere]])
        runs_on[sphere] = (headings @ headings.T < _OPPOSED_COSINE).any()
    return waisted & runs_on[hosts].all(axis=0)
