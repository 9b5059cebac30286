"""Batches of patches. Each depends on its seed and number alone, so a run resumes exactly."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import torch
from torch import Tensor

from model.inference.recipe import Recipe
from model.train.patches.cache import Cache
from model.train.patches.intensity import vary_intensity
from model.train.patches.spatial import Cutout, cut_out, draw_corner, draw_warp, sample_patch
from model.train.run import Augmentation

FOREGROUND_SHARE = 0.33
READ_AHEAD = 3  # batches, each read by a thread of its own

Batch = tuple[Tensor, Tensor]  # images [N, C, D, H, W] in float32, classes [N, D, H, W] in uint8


@dataclass(frozen=True)
class Patches:
    cache: Cache
    cases: Sequence[str]
    recipe: Recipe
    augmentation: Augmentation
    batch: int
    seed: tuple[int, ...]
    device: torch.device

    def batches(self, first: int = 0) -> Generator[Batch, None, None]:
        with ThreadPoolExecutor(READ_AHEAD) as pool:
            reading = deque(pool.submit(self._read, first + i) for i in range(READ_AHEAD))
            for number in count(first + READ_AHEAD):
                cutouts, rng = reading.popleft().result()
                reading.append(pool.submit(self._read, number))
                images, classes = zip(*(self._augment(c, rng) for c in cutouts), strict=True)
                yield torch.stack(images), torch.stack(classes)

    def _read(self, number: int) -> tuple[list[Cutout], np.random.Generator]:
        rng = np.random.default_rng([*self.seed, number])
        if self.batch == 1:
            centred = [rng.random() < 0.5]
        else:
            anywhere = round(self.batch * (1 - FOREGROUND_SHARE))
            centred = [position >= anywhere for position in range(self.batch)]
        return [self._cut(rng, on_foreground) for on_foreground in centred], rng

    def _cut(self, rng: np.random.Generator, on_foreground: bool) -> Cutout:
        case = self.cases[int(rng.integers(len(self.cases)))]
        classes, window = self.cache.classes(case), self.recipe.window
        spot = self.cache.spot(case, rng) if on_foreground else None
        corner = draw_corner(rng, classes.shape, window, spot)
        warp = draw_warp(rng, self.augmentation)
        cutout = cut_out(self.cache.image(case), classes, corner, window, warp)
        if self.device.type != "cuda":
            return cutout
        with torch.cuda.device(self.device):  # a new thread starts on the first GPU
            return replace(
                cutout, image=cutout.image.pin_memory(), classes=cutout.classes.pin_memory()
            )

    def _augment(self, cutout: Cutout, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        plain, classes = sample_patch(cutout, self.recipe.window, self.device)
        image = vary_intensity(plain, rng, self.augmentation)
        for channel, normalisation in enumerate(self.recipe.normalisation):
            if normalisation.masked:  # inference will see exact zeros around the anatomy
                image[channel] *= plain[channel] != 0
        flips = [axis - 3 for axis in self.augmentation.mirror_axes if rng.random() < 0.5]
        return image.flip(flips), classes.flip(flips)
