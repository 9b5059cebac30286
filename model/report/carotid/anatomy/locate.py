"""Finds the carotids in a mask, and which voxels are theirs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from model.report.carotid.anatomy.candidates import Candidate, find_candidates
from model.report.carotid.anatomy.laterality import assign_sides
from model.report.carotid.centreline.spheres import find_wall, fit_spheres
from model.report.carotid.centreline.tracing import trace_tree
from model.report.carotid.centreline.tree import Tree
from model.report.carotid.centreline.voxel_graph import LUMEN, PLAQUE, VoxelGraph, pool
from model.scans.points import Flags, Ints, point_index
from model.scans.volume import Volume

# An arch-to-siphon tree stays several times below each of these.
_MOST_ML = 600
_MOST_WALL_CM2 = 2000
_MOST_BRANCHES = 300
_MOST_OF_SCAN = 0.25
_PLAQUE_REACH_MM = 5

_NO_VESSEL = "The mask holds no vessel long and wide enough to be a carotid."
_NOT_VESSELS = "The mask is too large or too scattered to be a vessel tree."


class NoCarotid(Exception):
    """The message is the reason that the report gives for both sides."""


@dataclass(frozen=True, eq=False)
class Carotids:
    mask: Volume
    lumen: VoxelGraph
    plaque: VoxelGraph
    wall: KDTree
    tree: Tree
    by_side: dict[str, Candidate]
    warnings: list[str]

    @cached_property
    def cell_node(self) -> Ints:
        """The tree node that each lumen cell belongs to, or -1."""
        return np.append(self.tree.sphere_node, -1)[self.tree.spheres.cell_sphere]

    @cached_property
    def voxel_node(self) -> Ints:
        return self.cell_node[self.lumen.voxel_cell]

    @cached_property
    def plaque_node(self) -> Ints:
        """For each plaque voxel, the node of a carotid's tree that its plaque lies on, or -1."""
        tree, plaque = self.tree, self.plaque
        roots = [tree.upstream(carotid.trunk[0])[-1] for carotid in self.by_side.values()]
        vessels = [tree.subtree(root) for root in roots]
        cells = np.flatnonzero(np.isin(self.cell_node, np.concatenate(vessels)))
        apart_mm, nearest = point_index(self.lumen.centre_mm[cells]).query(
            plaque.centre_mm, distance_upper_bound=_PLAQUE_REACH_MM
        )
        closest_mm = np.full(len(apart_mm), np.inf)
        np.minimum.at(closest_mm, plaque.piece, apart_mm)
        seeds = np.flatnonzero(apart_mm < closest_mm[plaque.piece] + 1)
        seed_node = np.append(self.cell_node[cells[nearest[seeds]]], -1)
        return seed_node[plaque.nearest(seeds, -apart_mm[seeds])][plaque.voxel_cell]

    def voxels_of(self, side: str) -> tuple[Flags, Flags]:
        """Which lumen voxels and which plaque voxels are that carotid's."""
        start = self.by_side[side].trunk[0]
        nodes = self.tree.subtree(start)
        for other in self.by_side.values():
            if other.trunk[0] != start and other.trunk[0] in nodes:
                nodes = np.setdiff1d(nodes, self.tree.subtree(other.trunk[0]))
        return np.isin(self.voxel_node, nodes), np.isin(self.plaque_node, nodes)


def locate_carotids(mask: Volume, scan: Volume) -> Carotids:
    count = np.count_nonzero(mask.voxels)
    volume_ml = count * mask.voxel_ml
    if volume_ml > _MOST_ML or (volume_ml > 5 and count > _MOST_OF_SCAN * mask.voxels.size):
        raise NoCarotid(_NOT_VESSELS)
    index = np.unravel_index(np.flatnonzero(mask.voxels != 0), mask.voxels.shape)
    labels, voxel_zyx = mask.voxels[index], np.stack(index, axis=1)
    lumen_zyx = voxel_zyx[labels == LUMEN]
    wall_mm = find_wall(mask, lumen_zyx)
    if not len(wall_mm):
        raise NoCarotid(_NO_VESSEL)
    if len(wall_mm) * mask.voxel_ml ** (2 / 3) > _MOST_WALL_CM2:
        raise NoCarotid(_NOT_VESSELS)

    lumen, wall = pool(mask, lumen_zyx), point_index(wall_mm)
    spheres = fit_spheres(lumen, wall, mask.voxel_ml)
    if not spheres.links.size:
        raise NoCarotid(_NO_VESSEL)
    tree = trace_tree(spheres, mask)
    if sum(len(children) > 1 for children in tree.children.values()) > _MOST_BRANCHES:
        raise NoCarotid(_NOT_VESSELS)
    candidates = find_candidates(tree)
    if not candidates:
        raise NoCarotid(_NO_VESSEL)
    plaque = pool(mask, voxel_zyx[labels == PLAQUE])
    return Carotids(mask, lumen, plaque, wall, tree, *assign_sides(tree, candidates, scan))
