"""Finds the carotids in a mask, and which voxels are theirs. The limits are ours."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from model.report.carotid.anatomy.bifurcation import find_bifurcations
from model.report.carotid.anatomy.candidate import Candidate
from model.report.carotid.anatomy.laterality import assign_sides
from model.report.carotid.anatomy.unforked import find_unforked
from model.report.carotid.centreline.lumen import Lumen, NoVessels, trace_lumen
from model.report.carotid.centreline.skeleton import Skeleton
from model.report.carotid.centreline.voxel_graph import LUMEN, PLAQUE, VoxelGraph, pieces, pool
from model.scans.points import Flags, Floats, Ints, point_index
from model.scans.volume import Volume

# An arch-to-siphon tree stays several times below each of these.
_MOST_ML = 600
_MOST_OF_SCAN = 0.25  # for a mask of more than `_LEAST_BULK_ML`
_LEAST_BULK_ML = 5

_UNLIKE_HEIGHTS_MM = 40  # more than two vertebrae
_PLAQUE_REACH_MM = 5  # from the lumen, for a plaque's nearest part
_OUTER_WALL_MM = 9  # from the centreline, at most
_PLAQUE_CONTACT_MM = 1  # more than that part, for the rest of where it lies on the vessel
_BRANCH_SHARE = 0.7  # of the CCA's calibre; a wider vessel that adjoins a carotid is a vein
_SPUR_NODES = 4  # a piece of so few is a bulge of the carotid, however wide
_LONGEST_BRANCHES_MM = 150  # from end to end; more is the brain's or the arm's tree


@dataclass(frozen=True, eq=False)
class Carotids:
    lumen: Lumen
    plaque: VoxelGraph
    plaque_mm3: Floats  # around each node of the skeleton
    by_side: dict[str, Candidate]

    def voxels_of(self, side: str) -> tuple[Flags, Flags]:
        """Which lumen voxels and which plaque voxels are that carotid's."""
        owns = self._node_side == list(self.by_side).index(side)
        return owns[self.lumen.voxel_node], owns[self._plaque_node]

    @cached_property
    def _node_side(self) -> Ints:
        """The place in `by_side` of each node's carotid, or -1, which index -1 gives too."""
        skeleton = self.lumen.skeleton
        side = np.full(len(skeleton.radius_mm) + 1, -1)
        for number, carotid in enumerate(self.by_side.values()):
            side[carotid.nodes] = number
        edges = np.array([(a, b) for a, others in skeleton.neighbours.items() for b in others]).T
        # What is left falls into pieces. A thin piece that only one carotid feeds is its branch.
        piece = pieces(edges[:, (side[edges] < 0).all(axis=0)], len(side))
        inner, outer = edges[:, (side[edges[0]] >= 0) & (side[edges[1]] < 0)]
        carotids = list(self.by_side.values())
        for number in np.unique(piece[outer]).tolist():
            nodes, feeders = np.flatnonzero(piece == number), inner[piece[outer] == number]
            carotid = carotids[side[feeders[0]]]
            # A vessel is followed only to the scan's edge, though a loop may come back from there.
            share = 1 if skeleton.at_edge[feeders].all() else _BRANCH_SHARE
            thin = skeleton.calibre_mm(nodes) < share * carotid.calibre_mm
            small = np.ptp(skeleton.centre_mm[nodes], axis=0).max() < _LONGEST_BRANCHES_MM
            alone = len(set(side[feeders].tolist())) == 1 and carotid.trunk[0] not in feeders
            if (alone and thin and small) or len(nodes) <= _SPUR_NODES:
                side[nodes] = side[feeders[0]]
        return side

    @cached_property
    def _plaque_node(self) -> Ints:
        """For each plaque voxel, the node of the vessel that its plaque lies on, or -1."""
        lumen, plaque = self.lumen, self.plaque
        piece = lumen.skeleton.spheres.piece
        joined = np.append(np.isin(piece, piece[self._node_side[:-1] >= 0]), False)
        cells = np.flatnonzero(joined[lumen.cell_node])
        apart_mm, nearest = point_index(lumen.graph.centre_mm[cells]).query(
            plaque.centre_mm, distance_upper_bound=_PLAQUE_REACH_MM
        )
        node = np.append(lumen.cell_node[cells], -1)[nearest]
        closest_mm = np.full(len(apart_mm), np.inf)
        np.minimum.at(closest_mm, plaque.piece, apart_mm)
        seeds = np.flatnonzero(apart_mm < closest_mm[plaque.piece] + _PLAQUE_CONTACT_MM)
        # A vein that lies against a carotid's plaque has no share in it.
        ours = self._node_side[node[seeds]] >= 0
        seeds = seeds[ours | ~np.isin(plaque.piece[seeds], plaque.piece[seeds[ours]])]
        return np.append(node[seeds], -1)[plaque.nearest(seeds, -apart_mm[seeds])][
            plaque.voxel_cell
        ]


def locate_carotids(mask: Volume, scan: Volume) -> Carotids:
    """Raises NoVessels where there is none."""
    count = np.count_nonzero(mask.voxels)
    volume_ml = count * mask.voxel_ml
    bulky = volume_ml > _LEAST_BULK_ML and count > _MOST_OF_SCAN * mask.voxels.size
    if volume_ml > _MOST_ML or bulky:
        raise NoVessels(NoVessels.SCATTERED)
    index = np.unravel_index(np.flatnonzero(mask.voxels != 0), mask.voxels.shape)
    labels, voxel_zyx = mask.voxels[index], np.stack(index, axis=1)
    lumen = trace_lumen(mask, voxel_zyx[labels == LUMEN])
    plaque = pool(mask, voxel_zyx[labels == PLAQUE])
    plaque_mm3 = _plaque_by_node(lumen.skeleton, plaque) * mask.voxel_ml * 1000
    forked = find_bifurcations(lumen.follower, plaque_mm3)
    candidates = forked + find_unforked(lumen.follower, forked)
    if not candidates:
        raise NoVessels(NoVessels.TOO_SMALL)
    by_side = _compared(lumen.skeleton, assign_sides(lumen.skeleton, candidates, scan))
    return Carotids(lumen, plaque, plaque_mm3, by_side)


def _plaque_by_node(skeleton: Skeleton, plaque: VoxelGraph) -> Floats:
    """How many plaque voxels lie nearer to each node than to any other."""
    nodes, count = np.array(list(skeleton.neighbours)), len(skeleton.radius_mm)
    index = point_index(skeleton.centre_mm[nodes])
    nearest = index.query(plaque.centre_mm, distance_upper_bound=_OUTER_WALL_MM)[1]
    node = np.append(nodes, count)[nearest][plaque.voxel_cell]
    return np.bincount(node, minlength=count + 1)[:count].astype(float)


def _compared(skeleton: Skeleton, by_side: dict[str, Candidate]) -> dict[str, Candidate]:
    """Of two bifurcations at very different heights, the less likely is in doubt."""
    forked = {side: carotid for side, carotid in by_side.items() if carotid.branches}
    heights_mm = [skeleton.centre_mm[carotid.trunk[-1], 2] for carotid in forked.values()]
    if not forked or np.ptp(heights_mm) < _UNLIKE_HEIGHTS_MM:
        return by_side
    side = min(forked, key=lambda side: forked[side].likelihood)
    return by_side | {side: replace(forked[side], doubtful=True)}
