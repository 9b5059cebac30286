"""Instance norm and activation on Triton, with their backward pass."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from model.kernels.feature_map import Activation, FeatureMap
from model.kernels.norm.norm_triton import Tiling, fold, materialise, sums_of
from model.kernels.tiles_triton import apply_norm, store_pair


class NormAct(torch.autograd.Function):
    """act(instance_norm(x) * gain + bias). Keeps only x for the backward pass."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, gain: Tensor | None, bias: Tensor | None, act: Activation
    ) -> Tensor:
        sums, voxels = sums_of(FeatureMap(x)), FeatureMap(x).voxels
        plain = fold(sums, voxels)
        full = plain if gain is None or bias is None else fold(sums, voxels, (gain, bias))
        ctx.save_for_backward(x, plain, full)
        ctx.act, ctx.affine = act, gain is not None
        return materialise(FeatureMap(x, full, act))

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, plain, full), dy = ctx.saved_tensors, dy.contiguous()
        tiling, voxels = Tiling.of(x, 1024), FeatureMap(x).voxels
        sizes = voxels, tiling.steps, x.shape[-1], ctx.act, tiling.rows, tiling.cols
        sums, dx = tiling.empty_sums(x), torch.empty_like(x)
        _norm_backward[tiling.grid](x, dy, plain, full, None, None, sums, *sizes)
        sums = sums.sum(1)
        _norm_backward[tiling.grid](x, dy, plain, full, sums / voxels, dx, None, *sizes)
        d_bias, d_gain = sums.sum(0) if ctx.affine else (None, None)
        return dx, d_gain, d_bias, None


@triton.jit
def _norm_backward(
    x: tl.tensor,
    dy: tl.tensor,
    plain: tl.tensor,
    full: tl.tensor,
    means: tl.tensor,
    dx: tl.tensor,
    sums: tl.tensor,
    voxels: tl.tensor,
    steps: tl.tensor,
    C: tl.constexpr,
    ACT: tl.constexpr,
    ROWS: tl.constexpr,
    COLS: tl.constexpr,
) -> None:
    """With g the gradient before the activation: sums g and g * unit or, given means, writes dx."""
    part, sample = tl.program_id(0), tl.program_id(2)
    c = tl.program_id(1) * COLS + tl.arange(0, COLS)
    base = sample.to(tl.int64) * voxels * C
    total = tl.zeros((ROWS, COLS), tl.float32)
    weighted = tl.zeros((ROWS, COLS), tl.float32)
    for step in range(steps):
        row = (part * steps + step) * ROWS + tl.arange(0, ROWS)[:, None]
        at, inside = row * C + c[None, :], (row < voxels) & (c < C)[None, :]
        raw, g = (
            tl.load(x + base + at, inside, 0.0),
            tl.load(dy + base + at, inside, 0.0).to(tl.float32),
        )
        unit, y = (
            apply_norm(raw, plain, sample, c, C, "none"),
            apply_norm(raw, full, sample, c, C, "none"),
        )
        if ACT == "relu":
            g = tl.where(y > 0, g, 0.0)
        elif ACT == "leaky":
            g = tl.where(y > 0, g, 0.01 * g)
        elif ACT == "gelu":
            g *= (
                0.5
                + 0.5 * tl.erf(y * 0.7071067811865476)
                + 0.3989422804014327 * y * tl.exp(-0.5 * y * y)
            )
        if means is None:
            total += g
            weighted += g * unit
        else:
            channel = sample * 2 * C + c
            g -= (
                tl.load(means + channel, c < C)[None, :]
                + unit * tl.load(means + channel + C, c < C)[None, :]
            )
            tl.store(dx + base + at, g * tl.load(full + channel, c < C)[None, :], inside)
    if means is None:
        store_pair(
            sums, sample * tl.num_programs(0) + part, c, tl.sum(total, 0), tl.sum(weighted, 0), C
        )
