"""The box around what an array holds, and the voxels in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.scans.volume import Volume

Box = tuple[slice, ...]


def box_around(masks: Sequence[NDArray[Any]], margins: Sequence[int] = (0, 0, 0)) -> Box | None:
    """Around every labelled voxel of masks on one grid, and `margins` voxels more within it.

    None if nothing is labelled. Each axis narrows the search along the next.
    """
    box: Box = ()
    for others, size, margin in zip(((1, 2), (0, 2), (0, 1)), masks[0].shape, margins, strict=True):
        (used,) = np.any([mask[box].max(others) for mask in masks], axis=0).nonzero()
        if not len(used):
            return None
        box += (slice(max(int(used[0]) - margin, 0), min(int(used[-1]) + 1 + margin, size)),)
    return box


def block_of(volume: Volume, box_xyz: Sequence[int]) -> Volume:
    """`box_xyz` is the first voxel's index and then the number of voxels along each axis."""
    x, y, z, width, height, depth = box_xyz
    affine = volume.affine.copy()
    affine[:, 3] = affine @ [x, y, z, 1]
    return Volume(volume.voxels[z : z + depth, y : y + height, x : x + width], affine)


def labelled_voxels(mask: NDArray[Any]) -> NDArray[np.intp]:
    """Rows of (z, y, x), in that order. Quick where they lie close together in a large volume."""
    box = box_around([mask])
    if box is None:
        return np.empty((0, 3), np.intp)
    return np.argwhere(mask[box]) + [span.start for span in box]
