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
    return np.concatenate([[0], np.linalg.norm(np.diff(points_mm, axis=0), axis=1).cumsum()])


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)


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
