"""The authors' intensity augmentations, in their order and with their chances and ranges.

Numbers are drawn on the host and voxels changed on the device, which is never waited for.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from model.train.patches.spatial import either_side_of_one
from model.train.run import Augmentation

BLUR_RADIUS = 3  # voxels: three times the largest sigma


def vary_intensity(image: Tensor, rng: np.random.Generator, settings: Augmentation) -> Tensor:
    """`image` is [C, D, H, W]. Channels share which changes happen, but not how strongly."""
    chances = np.array([0.1, 0.2, 0.15, 0.15, 0.25, 0.1, 0.3]) * settings.strength
    noisy, blurred, scaled, contrasted, coarse, inverted, curved = rng.random(7) < chances
    channels = []
    for channel in image:
        if noisy:
            channel = add_noise(channel, rng.uniform(0, 0.1), seed=int(rng.integers(2**63)))
        if blurred and rng.random() < 0.5:
            channel = blur(channel, rng.uniform(0.5, 1))
        if scaled:
            channel = channel * rng.uniform(0.75, 1.25)
        if contrasted:
            channel = stretch_contrast(channel, either_side_of_one(rng, 0.75, 1.25))
        if coarse and rng.random() < 0.5:
            channel = lower_resolution(channel, rng.uniform(0.5, 1), settings.in_plane)
        if inverted:
            channel = -apply_gamma(-channel, either_side_of_one(rng, 0.7, 1.5))
        if curved:
            channel = apply_gamma(channel, either_side_of_one(rng, 0.7, 1.5))
        channels.append(channel)
    return torch.stack(channels)


def add_noise(volume: Tensor, sd: float, seed: int) -> Tensor:
    generator = torch.Generator(volume.device).manual_seed(seed)
    return volume + torch.empty_like(volume).normal_(std=sd, generator=generator)


def blur(volume: Tensor, sigma_voxels: float) -> Tensor:
    taps = np.exp(-0.5 * (np.arange(-BLUR_RADIUS, BLUR_RADIUS + 1) / sigma_voxels) ** 2)
    blurred = F.pad(volume[None], [BLUR_RADIUS] * 6, mode="replicate")[0]
    for axis, length in enumerate(volume.shape):
        source, blurred = blurred, torch.zeros_like(blurred.narrow(axis, 0, length))
        for shift, tap in enumerate(taps / taps.sum()):
            blurred.add_(source.narrow(axis, shift, length), alpha=tap)
    return blurred


def stretch_contrast(volume: Tensor, factor: float) -> Tensor:
    mean = volume.mean()
    return ((volume - mean) * factor + mean).clamp(volume.min(), volume.max())


def lower_resolution(volume: Tensor, factor: float, in_plane: bool) -> Tensor:
    size = [max(1, round(length * factor)) for length in volume.shape]
    if in_plane:
        size[0] = len(volume)
    coarse = F.interpolate(volume[None, None], size, mode="nearest-exact")
    return F.interpolate(coarse, volume.shape, mode="trilinear")[0, 0]


def apply_gamma(volume: Tensor, gamma: float) -> Tensor:
    """Keeps the mean and standard deviation."""
    low, high = volume.aminmax()
    curved = ((volume - low) / (high - low + 1e-7)) ** gamma
    return (curved - curved.mean()) / (curved.std() + 1e-8) * volume.std() + volume.mean()
