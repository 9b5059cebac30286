"""Points and lines in patient space, and short names for the arrays that hold them."""

from typing import Any

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray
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
