"""Voxels with their geometry."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Volume:
    """`voxels` is indexed [z, y, x]; `affine` takes an index (x, y, z, 1) to LPS millimetres."""

    voxels: NDArray[Any]
    affine: NDArray[np.float64]

    @property
    def spacing_zyx_mm(self) -> tuple[float, float, float]:
        x, y, z = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return z, y, x

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000
