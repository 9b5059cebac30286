"""The window, strides and batch that fit the data, the device and the time allowed."""

import os
from dataclasses import dataclass, replace
from math import inf, prod

import numpy as np
import psutil
import torch

from model.errors import Refused
from model.inference.recipe import Recipe, reorder
from model.network.config import WIDTHS, NetworkConfig, Triple
from model.train.options import Options

# Activations kept for the backward pass, for each voxel and each channel of the first width.
BYTES_PER_VOXEL_WIDTH = {"cuda": 80, "cpu": 200}
BYTES_PER_VOXEL_CLASS = 32
BYTES_BESIDE_ACTIVATIONS = 2**31
CPU_VOXELS_PER_SECOND = 250_000  # trained by one thread, at the compact size
STEPS_TO_CONVERGE = 2500
LEAST_CONTEXT = 48**3  # voxels: time alone never makes a window smaller
MAX_BATCH = 16


@dataclass(frozen=True)
class Budget:
    """How many voxels one step may take."""

    by_memory: float
    by_time: float = inf


def budget_for(config: NetworkConfig, device: torch.device, minutes: float | None) -> Budget:
    """A CPU with a time limit learns more from many small steps than from a few large ones."""
    width = config.widths[0]
    per_voxel = BYTES_PER_VOXEL_WIDTH[device.type] * width + BYTES_PER_VOXEL_CLASS * config.classes
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        return Budget((free - BYTES_BESIDE_ACTIVATIONS) / per_voxel)
    memory = psutil.virtual_memory().total / int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    speed = CPU_VOXELS_PER_SECOND * torch.get_num_threads() * (16 / width) ** 1.5
    by_time = minutes * 60 * speed / STEPS_TO_CONVERGE if minutes else inf
    return Budget((0.75 * memory - BYTES_BESIDE_ACTIVATIONS) / per_voxel, by_time)


def fit_strides(config: NetworkConfig, sides: Triple) -> NetworkConfig:
    """Drops halvings along a short axis: the stem's second, then the rest from the front."""
    steps = np.array([*config.stem_strides, *config.merges])
    for axis, side in enumerate(sides):
        for position, least_voxels_left in ((1, 3), (0, 2), (2, 2), (3, 2), (4, 2)):
            if side < least_voxels_left * steps[:, axis].prod():
                steps[position, axis] = 1
    first, second, *merges = (tuple(row) for row in steps.tolist())
    return replace(config, stem_strides=(first, second), merges=tuple(merges))  # type: ignore[arg-type]


def nearest_window(config: NetworkConfig, sides: Triple) -> Triple:
    d, h, w = (max(2, round(s / by)) * by for s, by in zip(sides, config.divisor, strict=True))
    return d, h, w


def window_around(config: NetworkConfig, sides: Triple) -> tuple[NetworkConfig, Triple]:
    """The least window that holds `sides`, if an axis may do without its deepest halving."""
    config = fit_strides(config, sides)
    *finer, deepest = config.merges
    steps = np.array(config.divisor) // deepest
    cells = np.ceil(sides / steps).astype(int).clip(min=2)
    halved = tuple(np.where(cells % 2, 1, deepest).tolist())
    return replace(config, merges=(*finer, halved)), tuple((cells * steps).tolist())  # type: ignore[arg-type]


def asked_window(
    config: NetworkConfig, asked_zyx: Triple, recipe: Recipe, keep_strides: bool
) -> tuple[NetworkConfig, Triple]:
    asked = reorder(asked_zyx, recipe.transpose)
    fitted, window = (
        (config, nearest_window(config, asked)) if keep_strides else window_around(config, asked)
    )
    if window != asked:
        nearest = " ".join(str(window[recipe.transpose.index(axis)]) for axis in range(3))
        whose = "strides of the model to fine-tune" if keep_strides else "network's strides"
        raise Refused(f"The {whose} do not suit that window; try {nearest}.")
    return fitted, window


def plan_window(
    config: NetworkConfig,
    wanted: Triple,
    recipe: Recipe,
    budget: Budget,
    options: Options,
    whole_scan: bool = False,
) -> tuple[NetworkConfig, Triple]:
    """The window nearest `wanted`, cut along its longest side until a batch is within budget.

    One for a `whole_scan` is rounded up if it can be: just under the scan, it would take eight.
    """
    keep_strides = bool(options.start_from)
    if options.window:
        return asked_window(config, options.window, recipe, keep_strides)
    batch, sides = options.batch or 2, np.array(wanted)
    voxels = min(budget.by_memory / batch, max(budget.by_time / batch, LEAST_CONTEXT))
    if whole_scan and not keep_strides:
        fitted, window = window_around(config, wanted)
        if prod(window) <= voxels:
            return fitted, window
    while True:
        d, h, w = sides.tolist()
        fitted = config if keep_strides else fit_strides(config, (d, h, w))
        window = nearest_window(fitted, (d, h, w))
        if prod(window) <= voxels:
            return fitted, window
        if max(sides) <= 32:
            if prod(window) * batch <= budget.by_memory:
                return fitted, window
            may_shrink = config.widths == WIDTHS["paper"] and not keep_strides
            advice = "; try --size compact" if may_shrink else ""
            raise Refused(f"The device has too little free memory to train{advice}.")
        sides[np.argmax(sides * recipe.spacing_mm * (sides > 8))] -= 1


def plan_batch(window: Triple, wanted_voxels: float, budget: Budget) -> int:
    """At least 2, unless memory allows just one window."""
    least = 2 if 2 * prod(window) <= budget.by_memory else 1
    voxels = min(wanted_voxels, budget.by_memory, budget.by_time)
    return int(np.clip(voxels // prod(window), least, MAX_BATCH))
