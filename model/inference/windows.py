"""Where the windows lie on a volume, and what each of their voxels weighs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import ceil

import torch
from torch import Tensor
from torch.nn.functional import pad

from model.inference.recipe import Recipe
from model.network.config import Triple
from model.scans.boxes import Box

SIGMAS_PER_WINDOW = 8
MONAI_LEAST_WEIGHT = 1e-3


@dataclass(frozen=True)
class Window:
    corner: Triple
    size: Triple
    flips: tuple[int, ...] = ()  # the axes along which the network sees it mirrored

    @property
    def box(self) -> Box:
        return tuple(
            slice(at, at + length) for at, length in zip(self.corner, self.size, strict=True)
        )

    def moved_across(self, axes: Sequence[int], shape: Sequence[int]) -> "Window":
        """Where it lies when a volume of `shape` is mirrored along these axes."""
        z, y, x = (
            length - at - size if axis in axes else at
            for axis, (at, size, length) in enumerate(
                zip(self.corner, self.size, shape, strict=True)
            )
        )
        return replace(self, corner=(z, y, x))


def margins(shape: Sequence[int], recipe: Recipe) -> list[int]:
    """The padding at both ends of each axis that lets a window fit."""
    return [
        ceil(max(size - length, 0) / 2) for length, size in zip(shape, recipe.window, strict=True)
    ]


def padded_shape(shape: Sequence[int], recipe: Recipe) -> list[int]:
    return [
        length + 2 * margin for length, margin in zip(shape, margins(shape, recipe), strict=True)
    ]


def padded(image: Tensor, recipe: Recipe) -> Tensor:
    """`image` [C, Z, Y, X] with its margins, on which the windows lie."""
    margin = margins(image.shape[1:], recipe)
    widths = [width for width in reversed(margin) for _ in range(2)]
    return pad(image, widths) if any(margin) else image


def window_starts(length: int, size: int, windowing: str) -> list[int]:
    """Windows of `size` that cover `length` and overlap by at least half."""
    spare = max(length - size, 0)
    steps = ceil(spare / (size / 2))
    if windowing == "monai":
        return [min(step * (size // 2), spare) for step in range(steps + 1)]
    return [round(step * (spare / max(steps, 1))) for step in range(steps + 1)]


def place_windows(shape: Sequence[int], recipe: Recipe) -> list[Window]:
    """Every window on a volume of `shape` padded by its `margins`, in order of their first plane.

    nnU-Net mirrors each window where it lies. MONAI's users mirror the whole volume, which is
    the same as mirroring each window and its place.
    """
    starts: list[list[int]] = []
    for length, size in zip(shape, recipe.window, strict=True):
        odd_padding = max(size - length, 0) % 2  # its last plane goes after the volume
        starts.append([at + odd_padding for at in window_starts(length, size, recipe.windowing)])
    whole, monai = padded_shape(shape, recipe), recipe.windowing == "monai"
    windows = [
        Window((z, y, x), recipe.window, flips).moved_across(flips if monai else (), whole)
        for (z, y, x), flips in product(product(*starts), mirrorings(recipe))
    ]
    return sorted(windows, key=lambda window: window.corner[0])


def mirrorings(recipe: Recipe) -> list[tuple[int, ...]]:
    axes = sorted(set(recipe.mirror_axes))
    return [flips for count in range(len(axes) + 1) for flips in combinations(axes, count)]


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
