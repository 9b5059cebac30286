"""An anatomy whose value is linear in position, so that every voxel has one right answer.

A flip, a shift or a wrong spacing changes it, and linear resampling does not.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from model.scans.volume import Volume
from tests.scans.expected import positions

HU_PER_MM = np.array([7.0, -11.0, 5.0])


def hu_at(points_lps_mm):
    return points_lps_mm @ HU_PER_MM + 50


def voxel_centres(shape_zyx, affine):
    return positions(affine, np.moveaxis(np.indices(shape_zyx), 0, -1))


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def directions(rng):
    """Three axes in any order and sense, oblique half the time."""
    square = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3)
    return Rotation.from_rotvec(rng.uniform(-0.3, 0.3, 3) * rng.integers(2)).as_matrix() @ square


def random_volume(rng):
    affine = np.eye(4)
    affine[:3, :3] = directions(rng) * rng.uniform(0.5, 2.5, 3)
    affine[:3, 3] = rng.uniform(-20, 20, 3)
    hu = hu_at(voxel_centres(rng.integers(4, 12, 3), affine))
    return Volume(hu.round().astype(np.int16), affine)


def assert_is_the_anatomy(volume, where=...):
    """To within rounding: once when stored, and once more if resampled."""
    truth = hu_at(voxel_centres(volume.voxels.shape, volume.affine))
    assert np.abs(volume.voxels - truth)[where].max() < 1.25
