"""Where the windows lie on a volume, and what each of their voxels weighs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import ceil

import torch
from torch import Tensor

from model.inference.recipe import Recipe

SIGMAS_PER_WINDOW = 8
MONAI_LEAST_WEIGHT = 1e-3


@dataclass(frozen=True)
class Window:
    box: tuple[slice, ...]
    flips: tuple[int, ...]  # the axes along which the network sees it mirrored

    @property
    def corner(self) -> tuple[int, int, int]:
        return self.box[0].start, self.box[1].start, self.box[2].start


def margins(shape: Sequence[int], recipe: Recipe) -> list[int]:
    """The padding at both ends of each axis that lets a window fit."""
    return [ceil(max(size - side, 0) / 2) for side, size in zip(shape, recipe.window, strict=True)]


def window_starts(side: int, size: int, windowing: str) -> list[int]:
    """Windows of `size` that cover `side` and overlap by at least half."""
    spare = max(side - size, 0)
    steps = ceil(spare / (size / 2))
    if windowing == "monai":
        return [min(step * (size // 2), spare) for step in range(steps + 1)]
    return [round(step * (spare / max(steps, 1))) for step in range(steps + 1)]


def place_windows(shape: Sequence[int], recipe: Recipe) -> list[Window]:
    """Every window on a volume of `shape` padded by its `margins`, in order of their first plane.

    nnU-Net mirrors each window where it lies. MONAI's users mirror the whole volume, which is
    the same as mirroring each window and its place.
    """
    starts = []
    for side, size in zip(shape, recipe.window, strict=True):
        odd_padding = max(size - side, 0) % 2  # its last plane goes after the volume
        starts.append([at + odd_padding for at in window_starts(side, size, recipe.windowing)])
    padded = [side + 2 * margin for side, margin in zip(shape, margins(shape, recipe), strict=True)]
    windows = []
    for corner, flips in product(product(*starts), mirrorings(recipe)):
        box = tuple(slice(at, at + size) for at, size in zip(corner, recipe.window, strict=True))
        moved = flips if recipe.windowing == "monai" else ()
        windows.append(Window(mirror_box(box, moved, padded), flips))
    return sorted(windows, key=lambda window: window.corner[0])


def mirrorings(recipe: Recipe) -> list[tuple[int, ...]]:
    axes = sorted(set(recipe.mirror_axes))
    return [flips for count in range(len(axes) + 1) for flips in combinations(axes, count)]


def mirror_box(
    box: Sequence[slice], axes: Sequence[int], shape: Sequence[int]
) -> tuple[slice, ...]:
    return tuple(
        slice(side - span.stop, side - span.start) if axis in axes else span
        for axis, (span, side) in enumerate(zip(box, shape, strict=True))
    )


def gaussian(recipe: Recipe, device: torch.device) -> Tensor:
    """One window's weights, [D, H, W] float32."""
    monai = recipe.windowing == "monai"
    d, h, w = (
        (torch.arange(size, device=device) - ((size - 1) / 2 if monai else size // 2))
        .mul(SIGMAS_PER_WINDOW / size)
        .square()
        .div(-2)
        .exp()
        for size in recipe.window
    )
    weights = d[:, None, None] * h[:, None] * w
    return weights.clamp_(min=MONAI_LEAST_WEIGHT) if monai else weights
