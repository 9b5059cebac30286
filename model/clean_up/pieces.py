"""The connected pieces of a mask. Voxels that share only a corner are connected."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Flags = NDArray[np.bool_]
Points = NDArray[np.float64]

NEIGHBOURS = np.ones((3, 3, 3), bool)


def all_but_largest(mask: Flags) -> Flags:
    numbers, count = ndimage.label(mask, NEIGHBOURS)
    if count < 2:
        return np.zeros_like(mask)
    return mask & (numbers != np.bincount(numbers[mask]).argmax())


def pieces_of(mask: Flags) -> list[NDArray[np.intp]]:
    """Each piece's voxels, as rows of (z, y, x)."""
    numbers, count = ndimage.label(mask, NEIGHBOURS)
    voxels, number = np.argwhere(mask), numbers[mask]
    ends = np.bincount(number, minlength=count + 1).cumsum()
    return np.split(voxels[number.argsort(kind="stable")], ends[1:-1]) if count else []


def length_mm(points_mm: Points) -> float:
    return float(np.linalg.norm(np.ptp(points_mm, axis=0)))
