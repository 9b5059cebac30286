"""Points and lines in patient space, and reading a volume at them."""

from typing import Any

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from model.scans.volume import Volume

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]


def to_patient(volume: Volume, index_zyx: NDArray[Any]) -> Floats:
    return apply_affine(volume.affine, index_zyx[..., ::-1])


def point_index(points_mm: Floats) -> KDTree:
    return KDTree(points_mm, leafsize=32, balanced_tree=False)


def arc_mm(points_mm: Floats) -> Floats:
    steps_mm, along_mm = points_mm[1:] - points_mm[:-1], np.zeros(len(points_mm))
    along_mm[1:] = np.sqrt(dot(steps_mm, steps_mm)).cumsum()
    return along_mm


def dot(one: Floats, other: Floats) -> Floats:
    """Along the last axis."""
    return np.einsum("...i,...i->...", one, other)


def robust_sd(values: Floats) -> float:
    """From the median deviation. scipy.stats has this too, but takes half a second to import."""
    return 1.4826 * float(np.median(abs(values - np.median(values))))


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.sqrt(dot(vectors, vectors)), 1e-9)[..., None]


def sample(volume: Volume, points_mm: NDArray[np.floating], order: int = 1) -> NDArray[np.float32]:
    """Values at LPS points [..., 3], NaN outside the volume. Order 0 is for labels."""
    index_zyx = apply_affine(np.linalg.inv(volume.affine), points_mm)[..., ::-1]
    values = ndimage.map_coordinates(
        volume.voxels, np.moveaxis(index_zyx, -1, 0), np.float32, order, mode="nearest"
    )
    values[((index_zyx < -0.5) | (index_zyx > np.array(volume.voxels.shape) - 0.5)).any(-1)] = (
        np.nan
    )
    return values
