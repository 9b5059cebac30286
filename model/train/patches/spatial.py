"""Cutting a rotated, scaled and mirrored patch out of a case.

The patch is sampled straight from the volume, so a rotation leaves no empty corners. The host
reads only the box that the patch covers, and the device does the resampling.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from torch import Tensor

from model.network.config import Triple
from model.train.run import Augmentation

WARP_CHANCE = 0.2  # of a rotation, and independently of a scaling


@dataclass(frozen=True)
class Cutout:
    """The box around a patch. Without a warp, it is the patch itself."""

    image: Tensor  # [C, D, H, W]
    classes: Tensor  # [D, H, W], uint8
    warp: Tensor | None  # [3, 3]: offsets from the patch's centre to offsets from the box's
    present: list[int]  # the classes in a warped box


def either_side_of_one(rng: np.random.Generator, low: float, high: float) -> float:
    """A factor that is as often below 1 as above."""
    return rng.uniform(low, 1) if rng.random() < 0.5 else rng.uniform(1, high)


def draw_warp(rng: np.random.Generator, settings: Augmentation) -> NDArray[np.float64] | None:
    rotate, scale = rng.random(2) < WARP_CHANCE * settings.strength
    if not (rotate or scale):
        return None
    degrees = rng.uniform(-1, 1, 3) * settings.rotation_degrees * rotate
    factors = np.full(3, either_side_of_one(rng, *settings.scale) if scale else 1.0)
    if settings.in_plane:
        degrees[1:], factors[0] = 0, 1
    return Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * factors


def draw_corner(
    rng: np.random.Generator, shape: tuple[int, ...], window: Triple, spot: NDArray[Any] | None
) -> NDArray[np.int64]:
    """The patch lies inside the volume, or around it along an axis where it is the larger."""
    room = np.subtract(shape, window)
    low, high = np.minimum(room, 0), np.maximum(room, 0)
    anywhere = rng.integers(low, high + 1)
    if spot is None:
        return anywhere
    return np.where(room > 0, np.clip(spot - np.array(window) // 2, low, high), anywhere)


def cut_out(
    image: NDArray[Any],
    classes: NDArray[np.uint8],
    corner: NDArray[np.int64],
    window: Triple,
    warp: NDArray[np.float64] | None,
) -> Cutout:
    """Beyond the volume lie zeros, which are also what inference pads with."""
    half = (np.array(window) - 1) / 2
    reach = half if warp is None else np.abs(warp) @ half
    margin = np.ceil((reach - half).round(6)).astype(int)
    start, stop = corner - margin, corner + window + margin
    first, last = np.maximum(start, 0), np.minimum(stop, classes.shape)
    source: Any = (..., *map(slice, first, last))
    target: Any = (..., *map(slice, first - start, last - start))

    def box(volume: NDArray[Any]) -> Tensor:
        padded = np.zeros((*volume.shape[:-3], *(stop - start)), volume.dtype)
        padded[target] = volume[source]
        return torch.from_numpy(padded)

    if warp is None:
        return Cutout(box(image), box(classes), None, [])
    class_box = box(classes)
    present = class_box.flatten().bincount().nonzero().flatten().tolist()
    return Cutout(box(image), class_box, torch.from_numpy(warp).float(), present)


def sample_patch(cutout: Cutout, window: Triple, device: torch.device) -> tuple[Tensor, Tensor]:
    """The image [C, D, H, W] in float32 and its classes [D, H, W], on the device."""
    image = cutout.image.to(device, non_blocking=True).float()
    classes = cutout.classes.to(device, non_blocking=True)
    if cutout.warp is None:
        return image, classes

    # grid_sample runs from -1 to 1 over the box, and orders coordinates (x, y, z).
    to_box = (2 * cutout.warp / torch.tensor(classes.shape)[:, None]).flip(0)
    z, y, x = (torch.arange(size, device=device) - (size - 1) / 2 for size in window)
    along_z, along_y, along_x = to_box.to(device, non_blocking=True).T
    grid = z.view(-1, 1, 1, 1) * along_z + y.view(-1, 1, 1) * along_y + x.view(-1, 1) * along_x

    def resample(volume: Tensor) -> Tensor:
        return F.grid_sample(volume[None], grid[None], align_corners=False)[0]

    # Interpolating each class keeps borders smooth, which nearest-neighbour would make ragged.
    winner, lead = classes.new_zeros(window), image.new_zeros(window)
    for value in cutout.present:
        share = resample((classes == value).float()[None])[0]
        winner.masked_fill_(share > lead, value)
        lead = torch.maximum(lead, share)
    return resample(image), winner
