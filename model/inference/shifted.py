"""A second placement of windows over a mask, to see whether a result depends on the first."""

from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray

from model.inference.network_grid import Grid
from model.inference.recipe import Recipe
from model.inference.sliding import Selection
from model.inference.windows import Window, margins, padded_shape
from model.scans.boxes import labelled_voxels

MOST_ML = 300  # a mask that is larger is no tree of arteries
_CORE = 0.625  # the middle share of a window's side, for which it answers


def shifted_windows(
    labels: NDArray[np.uint8], spacing_zyx_mm: Sequence[float], grid: Grid, recipe: Recipe
) -> Selection:
    """Windows centred on the labels rather than set on a lattice, from the lowest plane up."""
    if np.count_nonzero(labels) * prod(spacing_zyx_mm) / 1000 > MOST_ML:
        return Selection([])
    left = grid.on_network(labelled_voxels(labels)) + margins(grid.shape, recipe)
    size = np.array(recipe.window)
    core, last = np.ceil(_CORE * size), padded_shape(grid.shape, recipe) - size
    windows = []
    while len(left):
        lowest = left[left[:, 0].argmin()]
        reached = left[(np.abs(left - lowest) < core).all(axis=1)]
        middle = (reached.min(axis=0) + reached.max(axis=0)) / 2
        centre = middle.clip(lowest - (core - 1) / 2, lowest + (core - 1) / 2)
        z, y, x = np.rint(centre - (size - 1) / 2).astype(int).clip(0, last).tolist()
        windows.append(Window((z, y, x), recipe.window))
        left = left[(np.abs(left - centre) > core / 2).any(axis=1)]
    return Selection(sorted(dict.fromkeys(windows), key=lambda window: window.corner[0]))
