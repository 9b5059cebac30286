"""What a locator saw of a scan: roughly where the carotids run, and where their look-alikes do."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from model.clean_up.pieces import Flags, Points

_ON_CAROTID_MM = 3
_IN_OTHER_MM = 2.2  # a little over the side of the locator's voxels


@dataclass(frozen=True, eq=False)
class Located:
    """Points are (z, y, x) in millimetres from the scan's first voxel."""

    carotids_mm: Points
    others_mm: Points
    complete: bool  # or else a carotid may lie where the locator saw none

    @cached_property
    def _trees(self) -> tuple[KDTree, KDTree]:
        return KDTree(self.carotids_mm), KDTree(self.others_mm)

    def on_carotid(self, points_mm: Points) -> Flags:
        return near(points_mm, self._trees[0], _ON_CAROTID_MM)

    def in_other_vessel(self, points_mm: Points) -> Flags:
        flags = near(points_mm, self._trees[1], _IN_OTHER_MM)
        flags[flags] = ~self.on_carotid(points_mm[flags])
        return flags


def near(points_mm: Points, others: KDTree, reach_mm: float) -> NDArray[np.bool_]:
    return np.isfinite(others.query(points_mm, distance_upper_bound=reach_mm)[0])
