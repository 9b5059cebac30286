"""Which of the planes that were drawn on stands for each plane of a grid."""

import numpy as np
from numpy.typing import NDArray

SAME_PLANE_MM = 0.05


def distinct(heights_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    ranked = np.sort(heights_mm)
    return ranked[np.diff(ranked, prepend=-np.inf) > SAME_PLANE_MM]


def nearest(heights_mm: NDArray[np.float64], among_mm: NDArray[np.float64]) -> NDArray[np.intp]:
    """For each height, the index of the nearest of the sorted `among_mm`."""
    return np.searchsorted((among_mm[1:] + among_mm[:-1]) / 2, heights_mm)
