"""Instance norm on Triton, split between the producer of a map and its consumer."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from model.kernels.feature_map import Activation, Affine, FeatureMap, Triple
from model.kernels.tiles_triton import apply_norm, cdiv, pow2, store_pair


def normalise(x: FeatureMap, act: Activation, affine: Affine | None) -> FeatureMap:
    norm = fold(sums_of(x) if x.sums is None else x.sums, x.voxels, affine)
    if x.pending:  # a map carries one norm only, so both are applied now
        return FeatureMap(materialise(x, norm=norm, act=act))
    return FeatureMap(x.raw, norm, act, positive_scale=affine is None)


def sums_of(x: FeatureMap) -> Tensor:
    """Partial sums [B, parts, 2, C] of x and its square, for what a library kernel produced."""
    tiling = Tiling.of(x.raw, 1024)
    sums = tiling.empty_sums(x.raw)
    _sweep[tiling.grid](
        x.raw.contiguous(),
        x.norm,
        None,
        None,
        None,
        None,
        sums,
        x.voxels,
        tiling.steps,
        x.channels,
        x.act,
        "none",
        "none",
        tiling.rows,
        tiling.cols,
    )
    return sums


def materialise(
    x: FeatureMap,
    plus: FeatureMap | None = None,
    norm: Tensor | None = None,
    act: Activation = "none",
) -> Tensor:
    """act(norm(x + plus)) in one pass."""
    tiling, out = Tiling.of(x.raw, 8192), x.raw.new_empty(x.raw.shape)
    y, y_norm, y_act = (
        (plus.raw.contiguous(), plus.norm, plus.act) if plus else (None, None, "none")
    )
    _sweep[tiling.grid](
        x.raw.contiguous(),
        x.norm,
        y,
        y_norm,
        norm,
        out,
        None,
        x.voxels,
        tiling.steps,
        x.channels,
        x.act,
        y_act,
        act,
        tiling.rows,
        tiling.cols,
    )
    return out


def fold(sums: Tensor, count: int, affine: Affine | None = None) -> Tensor:
    """Partial sums to instance norm's scale and shift. Without atomics, runs repeat exactly."""
    batch, parts, _, channels = sums.shape
    norm = sums.new_empty(batch, 2, channels)
    gain, bias = affine or (None, None)
    _fold[cdiv(channels, 8), batch](sums, norm, gain, bias, parts, count, channels, pow2(parts))
    return norm


class Tiling(NamedTuple):
    """Each program walks `steps` tiles of `rows` voxels by `cols` channels."""

    grid: Triple  # parts, channel blocks, samples
    steps: int
    rows: int
    cols: int

    @classmethod
    def of(cls, x: Tensor, most_parts: int) -> "Tiling":
        batch, voxels, channels = x.flatten(1, 3).shape
        cols = min(pow2(channels), 128)
        rows = 2048 // cols
        steps = max(4, cdiv(voxels, rows * most_parts))
        return cls((cdiv(voxels, rows * steps), cdiv(channels, cols), batch), steps, rows, cols)

    def empty_sums(self, x: Tensor) -> Tensor:
        return x.new_empty(len(x), self.grid[0], 2, x.shape[-1], dtype=torch.float32)


@triton.jit
def _sweep(
    x: tl.tensor,
    x_norm: tl.tensor,
    y: tl.tensor,
    y_norm: tl.tensor,
    last_norm: tl.tensor,
    out: tl.tensor,
    sums: tl.tensor,
    voxels: tl.tensor,
    steps: tl.tensor,
    C: tl.constexpr,
    X_ACT: tl.constexpr,
    Y_ACT: tl.constexpr,
    LAST_ACT: tl.constexpr,
    ROWS: tl.constexpr,
    COLS: tl.constexpr,
) -> None:
    part, sample = tl.program_id(0), tl.program_id(2)
    c = tl.program_id(1) * COLS + tl.arange(0, COLS)
    base = sample.to(tl.int64) * voxels * C
    total = tl.zeros((ROWS, COLS), tl.float32)
    squares = tl.zeros((ROWS, COLS), tl.float32)
    for step in range(steps):
        row = (part * steps + step) * ROWS + tl.arange(0, ROWS)[:, None]
        at, inside = row * C + c[None, :], (row < voxels) & (c < C)[None, :]
        value = apply_norm(
            tl.load(x + base + at, inside, 0.0).to(tl.float32), x_norm, sample, c, C, X_ACT
        )
        if y is not None:
            value += apply_norm(
                tl.load(y + base + at, inside, 0.0).to(tl.float32), y_norm, sample, c, C, Y_ACT
            )
        value = apply_norm(value, last_norm, sample, c, C, LAST_ACT)
        if out is not None:
            tl.store(out + base + at, value, inside)
        if sums is not None:
            value = tl.where(inside, value, 0.0)
            total += value
            squares += value * value
    if sums is not None:
        store_pair(
            sums, sample * tl.num_programs(0) + part, c, tl.sum(total, 0), tl.sum(squares, 0), C
        )


@triton.jit
def _fold(
    sums: tl.tensor,
    norm: tl.tensor,
    gain: tl.tensor,
    bias: tl.tensor,
    parts: tl.tensor,
    count: tl.tensor,
    C: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    sample, c = tl.program_id(1), tl.program_id(0) * 8 + tl.arange(0, 8)
    part = tl.arange(0, PARTS)[:, None]
    at = sums + (sample * parts + part) * 2 * C + c[None, :]
    inside = (part < parts) & (c < C)[None, :]
    mean = tl.sum(tl.load(at, inside, 0.0).to(tl.float64), 0) / count
    variance = tl.sum(tl.load(at + C, inside, 0.0).to(tl.float64), 0) / count - mean * mean
    scale = tl.rsqrt(tl.maximum(variance.to(tl.float32), 0.0, tl.PropagateNan.ALL) + 1e-5)
    if gain is not None:
        scale *= tl.load(gain + c, c < C)
    shift = -mean.to(tl.float32) * scale
    if bias is not None:
        shift += tl.load(bias + c, c < C)
    store_pair(norm, sample, c, scale, shift, C)
