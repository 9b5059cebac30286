"""How well a label stands out from its surroundings, which shows whether it lies on anything."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.scans.volume import Volume

_SAMPLES = 400
_REACH_MM = 2


def contrast(
    scan: Volume, labels: NDArray[Any], value: int, voxels: NDArray[np.intp] | None = None
) -> float:
    """Cliff's delta: 1 if it is brighter than all that is unlabelled around it, and -1 if darker.

    `voxels` are the label's flat indices, where the caller has them already.
    """
    voxels = np.flatnonzero(labels == value) if voxels is None else voxels
    inside = np.array(np.unravel_index(voxels[:: len(voxels) // _SAMPLES + 1], labels.shape))
    reach = np.maximum(_REACH_MM / np.array(scan.spacing_zyx_mm), 1)[:, None]
    steps = np.random.default_rng(0).normal(0, reach, (3, 4 * inside.shape[1]))
    near = np.rint(inside.repeat(4, axis=1) + steps).astype(int)
    near = near.clip(0, np.array(labels.shape)[:, None] - 1)
    around = np.sort(scan.voxels[tuple(near)][labels[tuple(near)] == 0])
    if not around.size:
        return 0
    own = scan.voxels[tuple(inside)]
    ranks = np.searchsorted(around, own, "left") + np.searchsorted(around, own, "right")
    return float(ranks.mean() / around.size - 1)
