"""Checking an affine, and carrying voxels from one grid to another in patient space."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.errors import Refused
from model.scans.limits import VOXEL_SIDE_RANGE_MM
from model.scans.orientation import reorientation_for
from model.scans.parallel import for_each
from model.scans.volume import Volume

# Two grids are one lattice if they agree this closely, in voxels. Headers round their numbers.
_LATTICE_TOLERANCE = 0.05


def check_affine(affine: NDArray[np.float64]) -> None:
    if not (np.abs(affine) < 1e7).all():
        raise Refused("The scan's position or orientation is not a usable number.")
    sides_mm = np.linalg.norm(affine[:3, :3], axis=0)
    low, high = VOXEL_SIDE_RANGE_MM
    if sides_mm.min() < low or sides_mm.max() > high:
        sides = " x ".join(f"{side:g}" for side in sides_mm)
        raise Refused(f"The voxel spacing is {sides} mm, outside {low:g} to {high:g} mm.")
    if abs(np.linalg.det(affine[:3, :3] / sides_mm)) < 0.1:
        raise Refused("The scan's orientation is invalid: its axes lie in one plane.")


def on_lattice(source: Volume, onto: Volume) -> tuple[NDArray[Any], NDArray[np.int64]] | None:
    """If `source` is a turned and shifted part of the lattice of `onto`: a view of its voxels in
    the axes of `onto`, and the index [z, y, x] there of its first voxel."""
    to_index = np.linalg.inv(onto.affine)
    reoriented = reorientation_for(to_index @ source.affine, "lps").apply_to_volume(source)
    relative = to_index @ reoriented.affine
    corners = np.array(
        list(itertools.product(*((0, n - 1) for n in reoriented.voxels.shape[::-1])))
    )
    shift = relative[:3, 3].round()
    error = corners @ relative[:3, :3].T + relative[:3, 3] - (corners + shift)
    if np.abs(error).max() > _LATTICE_TOLERANCE:
        return None
    return reoriented.voxels, shift[::-1].astype(np.int64)


def same_grid(source: Volume, onto: Volume) -> Volume | None:
    """`source` indexed as `onto` is, if the two have the same voxel centres."""
    if source.voxels.shape == onto.voxels.shape and np.array_equal(source.affine, onto.affine):
        return source
    placed = on_lattice(source, onto)
    if placed is None or placed[1].any() or placed[0].shape != onto.voxels.shape:
        return None
    return Volume(placed[0], onto.affine)


def nearest_onto(source: Volume, onto: Volume) -> Volume:
    """The nearest voxel of `source` for each of `onto`, or zero where there is none."""
    voxels = np.zeros(onto.voxels.shape, source.voxels.dtype)
    if placed := on_lattice(source, onto):
        part, start = placed
        low = np.maximum(start, 0)
        high = np.maximum(np.minimum(start + part.shape, voxels.shape), low)
        voxels[tuple(map(slice, low, high))] = part[tuple(map(slice, low - start, high - start))]
        return Volume(voxels, onto.affine)

    from scipy import ndimage

    relative = np.linalg.inv(source.affine) @ onto.affine
    matrix, offset = relative[2::-1, 2::-1], relative[2::-1, 3]

    def sample(z: int) -> None:
        plane, start = voxels[z : z + 1], offset + z * matrix[:, 0]
        ndimage.affine_transform(
            source.voxels, matrix, start, output=plane, order=0, mode="grid-constant"
        )

    for_each(sample, range(len(voxels)))
    return Volume(voxels, onto.affine)
