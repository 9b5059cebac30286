"""One label's voxels as a sparse graph, so that the work follows the vessels and not the scan."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra

from model.scans.points import Flags, Floats, Ints, to_patient
from model.scans.volume import Volume

LUMEN, PLAQUE = 1, 2
FACES = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
_HALF_OF_NEIGHBOURS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))[14:]
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_PAIRED_BELOW_MM = 0.65  # along finer axes a cell is two voxels long


@dataclass(frozen=True, eq=False)
class VoxelGraph:
    """Voxels pooled in blocks of about 1 mm.

    A block is at most two voxels a side, so it is connected inside, and blocks are linked only
    where their voxels touch: the graph is broken exactly where the mask is.
    """

    voxel_zyx: Ints  # [voxels, 3]
    voxel_cell: Ints
    centre_mm: Floats  # [cells, 3], LPS
    links: Ints  # [2, links]
    link_mm: Floats
    piece: Ints  # the connected component of each cell

    def nearest(self, seeds: Ints, head_start_mm: Floats) -> Ints:
        """For each cell, which of the seed cells reaches it first through the mask, or -1."""
        return search(self.links, self.link_mm, len(self.centre_mm), seeds, head_start_mm)[2]


def search(
    links: Ints, cost: Floats, count: int, starts: Ints, head_start: Floats
) -> tuple[Floats, Ints, Ints]:
    """Cheapest paths: each node's cost, predecessor and place in `starts`; -1 where it has none."""
    gates = count + np.arange(len(starts))
    links = np.concatenate([links, [gates, starts]], axis=1)
    cost = np.concatenate([cost, head_start.max(initial=0) - head_start + 1])
    graph = coo_array((cost, tuple(links)), shape=(count + len(gates),) * 2).tocsr()
    found = dijkstra(graph, False, gates, return_predecessors=True, min_only=True)
    total, previous, gate = (values[:count] for values in found)
    return total, np.where(previous < count, previous, -1).clip(-1), (gate - count).clip(-1)


def pieces(links: Ints, count: int) -> Ints:
    """The connected component of each node."""
    graph = coo_array((np.ones(links.shape[1], bool), tuple(links)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def next_to(mask: Volume, voxel_zyx: Ints, step_zyx: Ints) -> NDArray[Any]:
    """The label one step from each voxel. At the scan's edge it is the voxel's own."""
    moved = zip(voxel_zyx.T, step_zyx, mask.voxels.shape, strict=True)
    return mask.voxels[tuple(np.clip(i + d, 0, n - 1) if d else i for i, d, n in moved)]


def at_edge(mask: Volume, voxel_zyx: Ints) -> Flags:
    return ((voxel_zyx == 0) | (voxel_zyx == np.array(mask.voxels.shape) - 1)).any(axis=1)


def pool(mask: Volume, voxel_zyx: Ints) -> VoxelGraph:
    shape = np.array(mask.voxels.shape)
    paired = (np.array(mask.spacing_zyx_mm) < _PAIRED_BELOW_MM).astype(int)
    # Pairs are counted from the same end of the patient however the scan is stored.
    reversed_axes = mask.affine[:3, 2::-1].sum(axis=0) < 0
    shifted = voxel_zyx + (shape % 2) * reversed_axes * paired
    strides = np.array([(shape[1] + 2) * (shape[2] + 2), shape[2] + 2, 1])
    keys, voxel_cell = np.unique(((shifted >> paired) + 1) @ strides, return_inverse=True)
    filled = np.bincount(voxel_cell, 1 << ((shifted & paired) @ [4, 2, 1])).astype(int)
    sums = np.stack([np.bincount(voxel_cell, axis) for axis in voxel_zyx.T], axis=1)
    centre_mm = to_patient(mask, sums / np.bincount(voxel_cell)[:, None])

    def facing(step: Ints) -> Flags:
        corners = ((step * paired == 0) | ((step > 0) == _CORNERS)).all(axis=1)
        return filled & (1 << np.flatnonzero(corners)).sum() > 0

    found = []
    for step in _HALF_OF_NEIGHBOURS:
        wanted = keys + step @ strides
        other = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        linked = np.flatnonzero((keys[other] == wanted) & facing(step) & facing(-step)[other])
        found.append([linked, other[linked]])
    links = np.concatenate(found, axis=1)
    link_mm = np.sqrt(sum((axis[links[0]] - axis[links[1]]) ** 2 for axis in centre_mm.T))
    return VoxelGraph(voxel_zyx, voxel_cell, centre_mm, links, link_mm, pieces(links, len(keys)))
