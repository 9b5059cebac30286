"""Depthwise convolution on Triton. A line of W * C values is flat, so no lane idles for any C."""

# Triton grows tuples at compile time, and takes no annotation on them.
# mypy: disable-error-code="assignment"

import torch
import triton
import triton.language as tl
from torch import Tensor

from model.kernels.tiles_triton import MAX_GRID, cdiv

LINES, BLOCK, PLANES = 8, 512, 4


def accepts(x: Tensor, weight: Tensor) -> bool:
    return weight.shape[-2] == weight.shape[-1] and x.shape[0] * x.shape[1] <= MAX_GRID


def depthwise(x: Tensor, weight: Tensor, dilation: int) -> Tensor:
    """weight is [KZ, K, K, C]."""
    batch, depth, height, width, channels = x.shape
    out = x.new_empty(x.shape)
    _depthwise[cdiv(width * channels, BLOCK), cdiv(height, LINES), batch * depth](
        x.contiguous(),
        weight.contiguous(),
        out,
        depth,
        height,
        width * channels,
        channels,
        *weight.shape[:2],
        dilation,
        LINES,
        BLOCK,
    )
    return out


def weight_gradient(x: Tensor, dy: Tensor, kernel: torch.Size, dilation: int) -> Tensor:
    (batch, depth, height, width, channels), (kz, size, _) = x.shape, kernel
    slabs = cdiv(batch * depth, PLANES)
    partial = x.new_empty(slabs, kz, size, size, width, channels, dtype=torch.float32)
    _depthwise_weight_backward[kz * size, cdiv(width * channels, BLOCK), slabs](
        x.contiguous(),
        dy,
        partial,
        batch * depth,
        depth,
        height,
        width * channels,
        channels,
        kz,
        size,
        dilation,
        PLANES,
        LINES,
        BLOCK,
    )
    return partial.sum(0).sum(3)


@triton.jit
def _depthwise(
    x: tl.tensor,
    w: tl.tensor,
    out: tl.tensor,
    D: tl.constexpr,
    H: tl.constexpr,
    LINE: tl.constexpr,
    C: tl.constexpr,
    KZ: tl.constexpr,
    K: tl.constexpr,
    DILATION: tl.constexpr,
    LINES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    col = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    top, z = tl.program_id(1) * LINES, tl.program_id(2) % D
    plane = tl.program_id(2).to(tl.int64) * H * LINE
    acc = (tl.zeros((BLOCK,), tl.float32),) * LINES
    for tap in range(KZ * K):
        dz, at = (tap // K - KZ // 2) * DILATION, col + (tap % K - K // 2) * (DILATION * C)
        inside = (z + dz >= 0) & (z + dz < D) & (at >= 0) & (at < LINE)
        source = x + plane + (dz * H + top) * LINE + at
        lines = ()
        for j in tl.static_range(-(K // 2) * DILATION, LINES + (K // 2) * DILATION):
            lines += (
                tl.load(source + j * LINE, inside & (top + j >= 0) & (top + j < H), 0.0).to(
                    tl.float32
                ),
            )
        for dy in tl.static_range(K):
            weight = tl.load(w + ((tap // K * K + dy) * K + tap % K) * C + col % C).to(tl.float32)
            updated = ()
            for i in tl.static_range(LINES):
                updated += (acc[i] + weight * lines[i + dy * DILATION],)
            acc = updated
    for i in tl.static_range(LINES):
        tl.store(out + plane + (top + i) * LINE + col, acc[i], (col < LINE) & (top + i < H))


@triton.jit
def _depthwise_weight_backward(
    x: tl.tensor,
    dy: tl.tensor,
    partial: tl.tensor,
    planes: tl.tensor,
    D: tl.constexpr,
    H: tl.constexpr,
    LINE: tl.constexpr,
    C: tl.constexpr,
    KZ: tl.constexpr,
    SIZE: tl.constexpr,
    DILATION: tl.constexpr,
    PLANES: tl.constexpr,
    LINES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    tap, col, slab = (
        tl.program_id(0),
        tl.program_id(1) * BLOCK + tl.arange(0, BLOCK),
        tl.program_id(2),
    )
    dz, at = (tap // SIZE - KZ // 2) * DILATION, col + (tap % SIZE - SIZE // 2) * (DILATION * C)
    acc = (tl.zeros((BLOCK,), tl.float32),) * SIZE
    for plane in range(slab * PLANES, tl.minimum(slab * PLANES + PLANES, planes)):
        inside = (plane % D + dz >= 0) & (plane % D + dz < D) & (at >= 0) & (at < LINE)
        for top in range(0, H, LINES):
            start = (tl.cast(plane, tl.int64) * H + top) * LINE
            lines = ()
            for j in tl.static_range(-(SIZE // 2) * DILATION, LINES + (SIZE // 2) * DILATION):
                line = tl.load(
                    x + start + (dz * H + j) * LINE + at,
                    inside & (top + j >= 0) & (top + j < H),
                    0.0,
                )
                lines += (line.to(tl.float32),)
            for i in tl.static_range(LINES):
                g = tl.load(dy + start + i * LINE + col, (col < LINE) & (top + i < H), 0.0).to(
                    tl.float32
                )
                updated = ()
                for k in tl.static_range(SIZE):
                    updated += (acc[k] + g * lines[i + k * DILATION],)
                acc = updated
    for k in tl.static_range(SIZE):
        tl.store(
            partial + (((slab * KZ + tap // SIZE) * SIZE + k) * SIZE + tap % SIZE) * LINE + col,
            acc[k],
            col < LINE,
        )
