"""Agreement between two boolean masks on one grid. A score that is undefined is None."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

Mask = NDArray[np.bool_]


def dice(predicted: Mask, true: Mask) -> float | None:
    """Undefined when both masks are empty."""
    total = np.count_nonzero(predicted) + np.count_nonzero(true)
    return float(2 * np.count_nonzero(predicted & true) / total) if total else None


def hd95(predicted: Mask, true: Mask, spacing: Sequence[float]) -> float | None:
    """The 95th percentile of surface distances, both directions pooled, as MedPy defines it.

    In the unit of `spacing`, which is in the arrays' axis order. Undefined when a mask is empty.
    Searching a tree of surface voxels costs by the surface, where a distance map costs by the scan.
    """
    first, second = _surface(predicted), _surface(true)
    if not (len(first) and len(second)):
        return None
    distances = []
    for sources, targets in ((first, second), (second, first)):
        apart = sources[~np.isin(sources, targets, assume_unique=True, kind="sort")]
        points, queries = (
            np.column_stack(np.unravel_index(flat, true.shape)) * spacing
            for flat in (targets, apart)
        )
        tree = KDTree(points, leafsize=32, balanced_tree=False)
        distances += [tree.query(queries)[0], np.zeros(len(sources) - len(apart))]
    return float(np.percentile(np.concatenate(distances), 95))


def _surface(mask: Mask) -> NDArray[np.intp]:
    """Flat indices of the voxels that share a face with background or with the array's edge."""
    surface = mask.copy()
    interior = mask[1:-1, 1:-1, 1:-1].copy()
    for axis in range(3):
        for shifted in (slice(None, -2), slice(2, None)):
            interior &= mask[tuple(shifted if i == axis else slice(1, -1) for i in range(3))]
    surface[1:-1, 1:-1, 1:-1] ^= interior
    return np.flatnonzero(surface)
