"""The lumen's wall, as the voxel faces between lumen and anything else."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from model.report.carotid.centreline.voxel_graph import FACES, LUMEN, next_to
from model.scans.points import Floats, Ints, point_index, to_patient
from model.scans.volume import Volume


@dataclass(frozen=True, eq=False)
class Wall:
    """The true wall crosses each step somewhere, so a face's middle is right to half of it."""

    points_mm: Floats  # the middle of each face
    step_mm: Floats  # from the lumen voxel to its neighbour
    voxel: Ints  # which of the lumen's voxels that is

    @cached_property
    def index(self) -> KDTree:
        return point_index(self.points_mm)


def find_wall(mask: Volume, lumen_zyx: Ints) -> Wall:
    """The scan's edge is no wall."""
    face, voxel = np.nonzero([next_to(mask, lumen_zyx, step) != LUMEN for step in FACES])
    steps_mm = FACES[:, ::-1] @ mask.affine[:3, :3].T
    return Wall(to_patient(mask, lumen_zyx[voxel] + FACES[face] / 2), steps_mm[face], voxel)
