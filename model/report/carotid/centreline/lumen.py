"""A mask's lumen with its wall and its skeleton, before any vessel has a name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from model.report.carotid.centreline.following import Follower
from model.report.carotid.centreline.skeleton import Skeleton
from model.report.carotid.centreline.spheres import fit_spheres
from model.report.carotid.centreline.tracing import trace_skeleton
from model.report.carotid.centreline.voxel_graph import VoxelGraph, pool
from model.report.carotid.centreline.wall import Wall, find_wall
from model.scans.points import Ints
from model.scans.volume import Volume

# Ours: a tree from the arch to the brain's small arteries stays several times below each.
_MOST_WALL_MM2 = 200_000
_MOST_JUNCTIONS = 600


class NoVessels(Exception):
    """The message is the reason that the report gives for both sides."""

    TOO_SMALL = "The mask holds no vessel long and wide enough to be a carotid."
    SCATTERED = "The mask is too large or too scattered to be a vessel tree."


@dataclass(frozen=True, eq=False)
class Lumen:
    mask: Volume
    graph: VoxelGraph
    wall: Wall
    skeleton: Skeleton

    @cached_property
    def follower(self) -> Follower:
        return Follower(self.skeleton)

    @cached_property
    def cell_node(self) -> Ints:
        """The skeleton's node that each cell belongs to, or -1."""
        return np.append(self.skeleton.sphere_node, -1)[self.skeleton.spheres.cell_sphere]

    @cached_property
    def voxel_node(self) -> Ints:
        return self.cell_node[self.graph.voxel_cell]


def trace_lumen(mask: Volume, lumen_zyx: Ints) -> Lumen:
    wall = find_wall(mask, lumen_zyx)
    if not len(wall.points_mm):
        raise NoVessels(NoVessels.TOO_SMALL)
    if len(wall.points_mm) * (1000 * mask.voxel_ml) ** (2 / 3) > _MOST_WALL_MM2:
        raise NoVessels(NoVessels.SCATTERED)
    graph = pool(mask, lumen_zyx)
    spheres = fit_spheres(graph, wall.index, mask.voxel_ml)
    if not spheres.links.size:
        raise NoVessels(NoVessels.TOO_SMALL)
    skeleton = trace_skeleton(spheres, mask)
    if len(skeleton.junctions) > _MOST_JUNCTIONS:
        raise NoVessels(NoVessels.SCATTERED)
    return Lumen(mask, graph, wall, skeleton)
