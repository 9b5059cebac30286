"""A scan's voxels as the network wants them: cropped, normalised and resampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from model.inference.network_grid import Grid, plan_grid
from model.inference.normalise import normalise_
from model.inference.recipe import Recipe
from model.inference.resample import planes_per_slab, resample

HALF = 0.5 - 1e-6  # of a voxel, whichever way it was rounded


@dataclass(frozen=True)
class Prepared:
    image: Tensor  # [C, Z, Y, X] float32
    grid: Grid


def prepare(
    channels: Sequence[NDArray[Any]],
    spacing_zyx_mm: Sequence[float],
    recipe: Recipe,
    device: torch.device | str,
) -> Prepared:
    """`channels` are [z, y, x] arrays, already turned by the recipe's orientation."""
    grid = plan_grid(channels, spacing_zyx_mm, recipe)
    image = _as_float32([grid.crop(channel) for channel in channels], torch.device(device))

    outside = _outside(image) if any(scheme.masked for scheme in recipe.normalisation) else None
    if recipe.normalise_first:
        _normalise_(image, recipe, outside)
    image = resample(image, grid.shape, "cubic", grid.separate_axis)
    if not recipe.normalise_first:
        _normalise_(image, recipe, None if outside is None else ~_resample_mask(~outside, grid))
    return Prepared(image, grid)


def prepare_labels(labels: NDArray[np.integer[Any]], prepared: Prepared) -> Tensor:
    """Labels on the prepared image's grid: each takes the voxels it fills at least half of."""
    grid = prepared.grid
    cropped = grid.crop(labels).copy()
    source = torch.from_numpy(cropped).to(prepared.image.device)
    if source.shape == grid.shape:
        return source
    result = source.new_zeros(grid.shape)
    for value in np.unique(cropped[cropped != 0]).tolist():
        result.masked_fill_(_resample_mask(source == value, grid), value)
    return result


def _resample_mask(mask: Tensor, grid: Grid) -> Tensor:
    return resample(mask[None].float(), grid.shape, "linear", grid.separate_axis)[0] >= HALF


def _as_float32(arrays: Sequence[NDArray[Any]], device: torch.device) -> Tensor:
    """Slabs travel in their own type and memory order; the device converts and transposes them."""
    image = torch.empty((len(arrays), *arrays[0].shape), dtype=torch.float32, device=device)
    step = planes_per_slab(image[0, 0].numel(), device)
    for array, channel in zip(arrays, image, strict=True):
        for top in range(0, len(array), step):
            slab = array[top : top + step].astype(array.dtype.newbyteorder("="), order="K")
            target = channel[top : top + step].copy_(torch.from_numpy(slab).to(device))
            if array.dtype.kind == "f":
                target.nan_to_num_(0, 0, 0)
    return image


def _outside(image: Tensor) -> Tensor:
    """The voxels that are zero in every channel and joined to the border by others like them."""
    from scipy.ndimage import label

    zero = np.pad(~image.any(0).cpu().numpy(), 1, constant_values=True)
    pieces, _ = label(zero)
    return torch.from_numpy(pieces[1:-1, 1:-1, 1:-1] == pieces[0, 0, 0]).to(image.device)


def _normalise_(image: Tensor, recipe: Recipe, outside: Tensor | None) -> None:
    for channel, scheme in zip(image, recipe.normalisation, strict=True):
        normalise_(channel, scheme, outside)
