"""The grid of a series: its slices as they are, or square and even where they are not."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.errors import Refused
from model.scans.limits import check_voxels
from model.scans.parallel import for_each
from model.scans.regrid import check_affine
from model.scans.scan import DicomSource, SourceSlice
from model.scans.values import background
from model.scans.volume import Volume

_EVEN_WITHIN_MM = 0.1
_FINEST_RESAMPLED_MM = 0.5
_MISSING_RATIO = 1.5
_PLANES_PER_TASK = 16


@dataclass(frozen=True, eq=False)
class Grid:
    shape_zyx: tuple[int, int, int]
    affine: NDArray[np.float64]
    corners_zyx: NDArray[np.float64] | None = None  # each slice's first pixel, if they must move
    warnings: tuple[str, ...] = ()


def plan_grid(slices: Sequence[SourceSlice], shape: tuple[int, int]) -> Grid:
    """`slices` are distinct and sorted along their normal."""
    first = slices[0]
    affine = np.eye(4)
    affine[:3, 0] = np.multiply(first.orientation[:3], first.spacing_mm[1])
    affine[:3, 1] = np.multiply(first.orientation[3:], first.spacing_mm[0])
    affine[:3, 2:] = np.transpose([first.normal, first.position_lps_mm])
    check_affine(affine)
    x, y, heights_mm = _indices(affine, slices).T
    gaps_mm, length_mm = np.diff(heights_mm), heights_mm[-1]
    _check_gaps(gaps_mm)

    drift_mm = np.hypot(x * first.spacing_mm[1], y * first.spacing_mm[0]).max()
    uneven = np.abs(heights_mm - np.linspace(0, length_mm, len(slices))).max() > _EVEN_WITHIN_MM
    finest_mm = max(gaps_mm.min(), _FINEST_RESAMPLED_MM)
    steps = max(round(length_mm / finest_mm), 1) if uneven else len(gaps_mm)
    step_mm = length_mm / steps
    affine[:3, 2] *= step_mm
    check_affine(affine)
    warnings = []
    if uneven:
        warnings.append(
            f"The slices are unevenly spaced, {gaps_mm.min():.3g} to {gaps_mm.max():.3g} mm "
            f"apart; the scan was resampled to {step_mm:.3g} mm."
        )
    if drift_mm > _EVEN_WITHIN_MM:
        warnings.append(
            f"The slices are tilted by {math.degrees(math.atan(drift_mm / length_mm)):.1f} "
            "degrees (gantry tilt); the scan was resampled onto a square grid."
        )
    if not warnings:
        return Grid((len(slices), *shape), affine)

    z = heights_mm / step_mm if uneven else np.arange(len(slices))
    corners = np.column_stack([z, y, x])
    corners = np.where(np.abs(corners - corners.round()) < 0.01, corners.round(), corners)
    low = np.floor(corners.min(axis=0))
    depth, rows, columns = map(int, np.ceil(corners.max(axis=0)) - low + (1, *shape))
    check_voxels((depth, rows, columns), "The resampled scan")
    affine[:3, 3] += affine[:3, :3] @ low[::-1]
    return Grid((depth, rows, columns), affine, corners - low, tuple(warnings))


def assemble(
    slice_at: Callable[[int], NDArray[Any]], grid: Grid, dtype: type, modality: str | None
) -> NDArray[Any]:
    """The voxels of the grid. Slices are asked for as they are needed, and never all held.

    Resampling is linear, within and between slices. Cubic would overshoot at bone and air.
    """
    voxels: NDArray[Any] = np.empty(grid.shape_zyx, dtype)
    corners = grid.corners_zyx
    if corners is None:
        for_each(lambda z: np.copyto(voxels[z], slice_at(z)), range(len(voxels)))
        return voxels
    first = slice_at(0)
    rows, columns = first.shape
    fill = background(float(first.min()), modality)

    def make_planes(start: int) -> None:
        recent = lru_cache(2)(slice_at)
        # Reused, because asking the system for fresh memory takes longer than the arithmetic.
        plane = np.empty(grid.shape_zyx[1:], np.float32)
        part = np.empty((rows, columns), np.float32)
        for z in range(start, min(start + _PLANES_PER_TASK, len(voxels))):
            plane.fill(fill)
            between = float(np.interp(z, corners[:, 0], np.arange(len(corners))))
            for index, z_share in _neighbours(between):
                around = product(_neighbours(corners[index, 1]), _neighbours(corners[index, 2]))
                for (y, y_share), (x, x_share) in around:
                    np.subtract(recent(index), np.float32(fill), out=part)
                    part *= z_share * y_share * x_share
                    plane[y : y + rows, x : x + columns] += part
            voxels[z] = plane if voxels.dtype.kind == "f" else np.rint(plane, out=plane)

    for_each(make_planes, range(0, len(voxels), _PLANES_PER_TASK))
    return voxels


def onto_source_slices(mask: Volume, source: DicomSource) -> NDArray[Any]:
    """A mask on the scan's grid as [slice, row, column] of `source.slices`, by nearest voxel."""
    if not source.resampled:
        return mask.voxels
    rows, columns = source.shape
    corners = np.rint(_indices(mask.affine, source.slices)).astype(int)
    return np.stack([mask.voxels[z, y : y + rows, x : x + columns] for x, y, z in corners])


def _indices(affine: NDArray[np.float64], slices: Sequence[SourceSlice]) -> NDArray[np.float64]:
    offsets_mm = np.array([image.position_lps_mm for image in slices]) - affine[:3, 3]
    return offsets_mm @ np.linalg.inv(affine[:3, :3]).T


def _neighbours(position: float) -> list[tuple[int, float]]:
    """The whole numbers on either side of `position`, with their weights."""
    low = math.floor(position)
    fraction = float(position - low)
    return [(low, 1 - fraction), (low + 1, fraction)] if fraction else [(low, 1.0)]


def _check_gaps(gaps_mm: NDArray[np.float64]) -> None:
    """One or two gaps much wider than those beside them are missing slices; a longer run of
    wide gaps is a change of spacing."""
    gaps = gaps_mm.tolist()
    for start in range(len(gaps)):
        for end in (start + 1, start + 2):
            beside = gaps[max(start - 1, 0) : start] + gaps[end : end + 1]
            if beside and min(gaps[start:end]) > _MISSING_RATIO * max(beside) + 1e-3:
                raise Refused(
                    f"Slices are missing: there is a gap of {gaps[start]:.3g} mm after slice "
                    f"{start + 1} of {len(gaps) + 1}, where they are {max(beside):.3g} mm apart."
                )
