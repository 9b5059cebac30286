"""Softmax, weighting and accumulation of a window in one pass, on Triton."""

import triton
import triton.language as tl
from torch import Tensor

from model.kernels.tiles_triton import cdiv, pow2

ROWS = 256


def blend(logits: Tensor, weight: Tensor, window: Tensor, softmax: bool) -> None:
    """window is the strided part of the volume that lies under the logits."""
    _, height, width, classes = logits.shape
    _blend[(cdiv(weight.numel(), ROWS),)](
        logits,
        weight,
        window,
        *window.stride(),
        weight.numel(),
        height,
        width,
        classes,
        pow2(classes),
        softmax,
        ROWS,
    )


@triton.jit
def _blend(
    logits: tl.tensor,
    weight: tl.tensor,
    window: tl.tensor,
    plane: tl.tensor,
    line: tl.tensor,
    voxel: tl.tensor,
    label: tl.tensor,
    voxels: tl.tensor,
    H: tl.constexpr,
    W: tl.constexpr,
    C: tl.constexpr,
    CP: tl.constexpr,
    SOFTMAX: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row, c = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, CP)[None, :]
    keep = (row < voxels)[:, None] & (c < C)
    value = tl.load(logits + row[:, None] * C + c, keep, 0.0).to(tl.float32)
    if SOFTMAX:
        value = tl.where(c < C, value, -float("inf"))
        value = tl.exp(value - tl.max(value, 1)[:, None])
        value /= tl.sum(value, 1)[:, None]
    value *= tl.load(weight + row, row < voxels, 0.0)[:, None]
    z, y, x = (row // (H * W)).to(tl.int64), (row // W % H).to(tl.int64), (row % W).to(tl.int64)
    at = window + (z * plane + y * line + x * voxel)[:, None] + c.to(tl.int64) * label
    tl.store(at, tl.load(at, keep) + value, keep)
