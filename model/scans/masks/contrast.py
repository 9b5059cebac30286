"""How well a label stands out from its surroundings, which shows whether it lies on anything."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.scans.volume import Volume

_SAMPLES = 300
_REACH_MM = 2


def contrast(
    scan: Volume, labels: NDArray[Any], voxels: NDArray[np.intp], *, unlabelled: bool = False
) -> float:
    """Cliff's delta: 1 if a label is brighter than all around it, and -1 if it is darker.

    `voxels` are its flat indices. With `unlabelled`, other labels are no part of its surroundings.
    """
    inside = np.array(np.unravel_index(voxels[:: len(voxels) // _SAMPLES + 1], labels.shape))
    reach = np.maximum(_REACH_MM / np.array(scan.spacing_zyx_mm), 1)[:, None]
    steps = np.random.default_rng(0).normal(0, reach, (3, 3 * inside.shape[1]))
    near = np.rint(inside.repeat(3, axis=1) + steps).astype(int)
    near = near.clip(0, np.array(labels.shape)[:, None] - 1)
    there = labels[tuple(near)]
    outside = there == 0 if unlabelled else there != labels[tuple(inside[:, 0])]
    around = np.sort(scan.voxels[tuple(near[:, outside])])
    if not around.size:
        return 0
    own = scan.voxels[tuple(inside)]
    ranks = np.searchsorted(around, own, "left") + np.searchsorted(around, own, "right")
    return float(ranks.mean() / around.size - 1)
