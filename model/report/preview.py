"""A scan, its mask and its uncertainty on one grid that is small enough for a browser.

A large scan is cropped to the surroundings of its mask, then reduced by whole factors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from model.scans.boxes import Box, box_around
from model.scans.volume import Volume

MAX_VOXELS = 12_000_000
MAX_SIDE = 512
MARGIN_MM = 60  # from one carotid this reaches the other, so a missed side stays in view


@dataclass(frozen=True, eq=False)
class Grid:
    """Each preview voxel stands for one block of the scan's voxels inside `box_zyx`."""

    box_zyx: Box
    block_zyx: tuple[int, ...]
    affine: NDArray[np.float64]


def preview_grid(mask: Volume) -> Grid:
    shape = np.array(mask.voxels.shape)
    spacing_mm = np.array(mask.spacing_zyx_mm)
    start, stop = np.zeros(3, int), shape
    margins = np.ceil(MARGIN_MM / spacing_mm).astype(int).tolist()
    if not _fits(shape) and (box := box_around([mask.voxels], margins)):
        start, stop = np.array([(side.start, side.stop) for side in box]).T

    size = stop - start
    block = -(-size // MAX_SIDE)
    while not _fits(-(-size // block)):
        block[np.argmin((block + 1) * spacing_mm)] += 1

    to_scan_index = np.diag([*block[::-1], 1.0])
    to_scan_index[:3, 3] = (start + (block - 1) / 2)[::-1]
    return Grid(tuple(map(slice, start, stop)), tuple(block.tolist()), mask.affine @ to_scan_index)


def preview_scan(scan: Volume, grid: Grid) -> Volume:
    """Block means, in the scan's own units."""
    voxels = scan.voxels[grid.box_zyx]
    means = np.stack([block.mean(0, np.float32) for block in _blocks(voxels, grid)])
    if voxels.dtype.kind != "f" and np.abs(means).max() <= np.iinfo(np.int16).max:
        return Volume(means.round().astype(np.int16), grid.affine)
    return Volume(means, grid.affine)


def preview_uncertainty(uncertainty: Volume, grid: Grid) -> Volume:
    """Block maxima, since doubt lies in thin shells that a mean would fade."""
    voxels = uncertainty.voxels[grid.box_zyx]
    return Volume(np.stack([block.max(0) for block in _blocks(voxels, grid)]), grid.affine)


def preview_mask(mask: Volume, grid: Grid) -> Volume:
    """Each block's commonest label, which keeps sizes true, plus whatever that would erase."""
    voxels = mask.voxels[grid.box_zyx]
    shown = np.zeros(-(-np.array(voxels.shape) // grid.block_zyx), voxels.dtype)
    present: dict[int, NDArray[np.bool_]] = {}
    for z, block in enumerate(_blocks(voxels, grid)):
        most = _votes(block == 0)
        for label in np.unique(block[block > 0]).tolist():
            count = _votes(block == label)
            shown[z][count > most] = label
            most = np.maximum(most, count)
            present.setdefault(label, np.zeros(shown.shape, bool))[z] = count > 0

    # The rarest label goes last, so that it wins a block that two would lose.
    for label in sorted(present, key=lambda label: -np.count_nonzero(present[label])):
        (box,) = ndimage.find_objects(present[label].view(np.uint8))
        nearby = ndimage.maximum_filter(shown[box] == label, size=3)
        shown[box][present[label][box] & ~nearby] = label
    return Volume(shown, grid.affine)


def _votes(chosen: NDArray[np.bool_]) -> NDArray[np.uint16]:
    """A block's first voxel breaks ties: always favouring a label would swell it."""
    return 2 * chosen.sum(0, np.uint16) + chosen[0]


def _fits(shape: NDArray[np.int_]) -> bool:
    return bool(shape.prod() <= MAX_VOXELS and shape.max() <= MAX_SIDE)


def _blocks(voxels: NDArray[Any], grid: Grid) -> Iterator[NDArray[Any]]:
    """For each preview slice, its blocks as [voxel of the block, y, x]. Edges are repeated."""
    depth, height, width = grid.block_zyx
    for z in range(0, len(voxels), depth):
        slab = voxels[z : z + depth]
        slab = np.pad(
            slab, [(0, short) for short in np.negative(slab.shape) % grid.block_zyx], "edge"
        )
        slab = slab.reshape(depth, -1, height, slab.shape[2] // width, width)
        yield slab.transpose(0, 2, 4, 1, 3).reshape(-1, slab.shape[1], slab.shape[3])
