"""Agreement between two boolean masks on one grid. A score that is undefined is None."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

Mask = NDArray[np.bool_]
Distances = NDArray[np.float64]


class Lesions(NamedTuple):
    true: int
    detected: int  # true ones that the prediction overlaps
    false_positives: int  # predicted ones that overlap no true one


def dice(predicted: Mask, true: Mask) -> float | None:
    """Undefined when both masks are empty."""
    total = np.count_nonzero(predicted) + np.count_nonzero(true)
    return float(2 * np.count_nonzero(predicted & true) / total) if total else None


def hd95(distances: Distances) -> float | None:
    """Their 95th percentile, as MedPy defines it."""
    return float(np.percentile(distances, 95)) if len(distances) else None


def surface_dice(distances: Distances, tolerance: float) -> float | None:
    """The share of them within the tolerance, as MONAI defines it."""
    # A header's spacing has single precision, so that 1 mm may read as 1.0000001.
    return float(np.mean(distances <= tolerance * (1 + 1e-5))) if len(distances) else None


def surface_distances(predicted: Mask, true: Mask, spacing: Sequence[float]) -> Distances:
    """From each voxel of either surface to the other surface. There are none if a mask is empty.

    In the unit of `spacing`, which is in the arrays' axis order.
    Searching a tree of surface voxels costs by the surface, where a distance map costs by the scan.
    """
    predicted, true, planes = _without_empty_space(predicted, true)
    first, second = _surface(predicted), _surface(true)
    if not (first.any() and second.any()):
        return np.zeros(0)

    def points(mask: Mask) -> NDArray[np.floating]:
        index = np.unravel_index(np.flatnonzero(mask), mask.shape)
        return np.column_stack([kept[i] for kept, i in zip(planes, index, strict=True)]) * spacing

    distances = [np.zeros(2 * np.count_nonzero(first & second))]
    for sources, targets in ((first, second), (second, first)):
        tree = KDTree(points(targets), leafsize=32, balanced_tree=False)
        distances.append(tree.query(points(sources & ~targets), workers=-1)[0])
    return np.concatenate(distances)


def count_lesions(predicted: Mask, true: Mask) -> Lesions:
    """A lesion is a group of voxels joined by faces, edges or corners."""
    predicted, true, _ = _without_empty_space(predicted, true)
    overlap = predicted & true

    def all_and_overlapping(mask: Mask) -> tuple[int, int]:
        groups, count = ndimage.label(mask, np.ones((3, 3, 3)))
        return count, int(np.count_nonzero(np.bincount(groups[overlap])))

    in_predicted, confirmed = all_and_overlapping(predicted)
    return Lesions(*all_and_overlapping(true), in_predicted - confirmed)


def _without_empty_space(first: Mask, second: Mask) -> tuple[Mask, Mask, list[NDArray[np.intp]]]:
    """Shrinks each run of empty planes to one, which changes no voxel's neighbours.

    Also returns, for each axis, the planes that were kept.
    """
    planes = []
    for axis, others in enumerate(((1, 2), (0, 2), (0, 1))):
        occupied = first.any(others) | second.any(others)
        kept = np.flatnonzero(occupied | np.roll(occupied, 1))
        first, second = first.take(kept, axis), second.take(kept, axis)
        planes.append(kept)
    return first, second, planes


def _surface(mask: Mask) -> Mask:
    """The voxels that share a face with background or with the array's edge."""
    surface = mask.copy()
    interior = mask[1:-1, 1:-1, 1:-1].copy()
    for axis in range(3):
        for shifted in (slice(None, -2), slice(2, None)):
            interior &= mask[tuple(shifted if i == axis else slice(1, -1) for i in range(3))]
    surface[1:-1, 1:-1, 1:-1] ^= interior
    return surface
