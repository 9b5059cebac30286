"""How the network's grid lies on a scan's: crop, transpose, resize. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.errors import Refused
from model.inference.recipe import Recipe
from model.network.config import Triple
from model.scans.boxes import Box
from model.scans.limits import check_voxels

ANISOTROPY = 3  # nnU-Net's ratio of voxel sides, past which slices are resampled one by one
# File formats keep a spacing to different precisions, and that must not tip any decision.
SPACING_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Grid:
    """The first two fields are in the scan's axis order, and the last three in the network's."""

    scan_shape: tuple[int, ...]
    box: Box
    transpose: Triple
    shape: tuple[int, ...]
    separate_axis: int | None  # on the way to the network
    export_separate_axis: int | None  # on the way back

    @property
    def cropped_shape(self) -> tuple[int, ...]:
        """The box's sides, in the network's axis order."""
        return tuple(self.box[axis].stop - self.box[axis].start for axis in self.transpose)

    def crop(self, array: NDArray[Any]) -> NDArray[Any]:
        """A view of the box, in the network's axis order."""
        return array[self.box].transpose(self.transpose)

    def in_scan(self, part: Box) -> Box:
        """Where a part of `crop`'s result lies in the scan."""
        spans = (part[self.transpose.index(axis)] for axis in range(3))
        return tuple(
            slice(whole.start + span.start, whole.start + span.stop)
            for whole, span in zip(self.box, spans, strict=True)
        )

    def on_network(self, voxels: NDArray[Any]) -> NDArray[np.intp]:
        """The network's voxels that hold these rows of the scan's (z, y, x)."""
        cropped = (voxels - [span.start for span in self.box])[:, self.transpose]
        scaled = (cropped + 0.5) * self.shape / self.cropped_shape
        return scaled.astype(np.intp).clip(0, np.subtract(self.shape, 1))

    def on_scan(self, voxels: NDArray[Any]) -> NDArray[np.float64]:
        """Where these rows of the network's (z, y, x) lie among the scan's voxels."""
        cropped = (voxels + 0.5) * self.cropped_shape / self.shape - 0.5
        return cropped[:, np.argsort(self.transpose)] + [span.start for span in self.box]


def plan_grid(
    channels: Sequence[NDArray[Any]], spacing_zyx_mm: Sequence[float], recipe: Recipe
) -> Grid:
    """Refuses a grid past the voxel limit, before anything of its size is allocated."""
    box = crop_box(channels)
    if not recipe.crop_ct and any(scheme.scheme == "ct" for scheme in recipe.normalisation):
        box = tuple(slice(0, side) for side in channels[0].shape)
    spacing_mm = [spacing_zyx_mm[axis] for axis in recipe.transpose]
    shape = tuple(
        max(1, round(round((box[axis].stop - box[axis].start) * own / target, 3)))
        for axis, own, target in zip(recipe.transpose, spacing_mm, recipe.spacing_mm, strict=True)
    )
    check_voxels(tuple(map(max, shape, recipe.window)), "The scan at the model's spacing")

    separate = export_separate = None
    if recipe.separate_z and _is_anisotropic(spacing_mm):
        separate = export_separate = _coarsest_axis(spacing_mm)
    elif recipe.separate_z and _is_anisotropic(recipe.spacing_mm):
        separate = export_separate = _coarsest_axis(recipe.spacing_mm)
        if recipe.transposed_export_spacing and separate is not None:
            export_separate = recipe.transpose.index(separate)
    return Grid(channels[0].shape, box, recipe.transpose, shape, separate, export_separate)


def crop_box(channels: Sequence[NDArray[Any]]) -> Box:
    """The box around every non-zero voxel. Refuses a scan that has none.

    Planes are tried from each face inwards, so a CT, where air is -1000, costs six planes.
    """
    box = [slice(0, side) for side in channels[0].shape]

    def has_signal(axis: int, index: int) -> bool:
        plane: tuple[slice | int, ...] = (*box[:axis], index)
        return any(np.nan_to_num(channel[plane]).any() for channel in channels)

    for axis, side in enumerate(channels[0].shape):
        first = next((i for i in range(side) if has_signal(axis, i)), None)
        if first is None:
            raise Refused("The scan is empty: every voxel is zero.")
        last = next(i for i in reversed(range(side)) if has_signal(axis, i))
        box[axis] = slice(first, last + 1)
    return tuple(box)


def _is_anisotropic(spacing_mm: Sequence[float]) -> bool:
    return max(spacing_mm) / min(spacing_mm) > ANISOTROPY * (1 + SPACING_TOLERANCE)


def _coarsest_axis(spacing_mm: Sequence[float]) -> int | None:
    """None where two axes tie."""
    floor = max(spacing_mm) * (1 - SPACING_TOLERANCE)
    first, *others = (axis for axis, side in enumerate(spacing_mm) if side >= floor)
    return None if others else first
