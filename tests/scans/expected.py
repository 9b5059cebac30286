"""Checks a volume against known answers in patient space, whatever its array order."""

import numpy as np
import pytest


def positions(affine, indices_zyx):
    return np.asarray(indices_zyx)[..., ::-1] @ affine[:3, :3].T + affine[:3, 3]


def value_at(volume, lps_mm):
    index = np.linalg.solve(volume.affine, [*lps_mm, 1])[2::-1].round().astype(int)
    assert (index >= 0).all()
    return volume.voxels[tuple(index)]


def check_marker(volume, marker, tolerance):
    indices = np.argwhere(volume.voxels > marker["above_hu"])
    points = positions(volume.affine, indices)
    near = np.linalg.norm(points - marker["centroid_lps_mm"], axis=1) <= marker["within_mm"]
    median = np.median(volume.voxels[tuple(indices[near].T)])
    assert median == pytest.approx(marker["hu"], abs=tolerance["hu"])
    error_mm = np.linalg.norm(points[near].mean(0) - marker["centroid_lps_mm"])
    assert error_mm <= tolerance["centroid_mm"]
    volume_mm3 = near.sum() * volume.voxel_ml * 1000
    assert volume_mm3 == pytest.approx(marker["volume_mm3"], rel=tolerance["volume_fraction"])
