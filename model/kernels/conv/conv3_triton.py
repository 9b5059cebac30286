"""A narrow 3x3x3 convolution on Triton, which applies the norm and ReLU before it on load.

A program keeps all weights in shared memory, and walks along H with three rolling accumulators.
"""

import triton
import triton.language as tl
from torch import Tensor

from model.kernels import backend
from model.kernels.feature_map import FeatureMap
from model.kernels.tiles_triton import cdiv, load_matrix, pow2

ROWS = 128
SHARED_BYTES = {16: 32 * 1024, 32: 80 * 1024, 48: 208 * 1024}  # by width; only Hopper holds 48


def accepts(x: FeatureMap, weight: Tensor) -> bool:
    return (
        weight.shape == (x.channels, x.channels, 3, 3, 3)
        and x.channels in SHARED_BYTES
        and SHARED_BYTES[x.channels] <= backend.shared_memory(x.raw.device)
        and x.act == "relu"
        and x.positive_scale
        and x.raw.shape[3] > ROWS // 2  # on shorter lines most of a tile would idle
    )


def conv3(x: FeatureMap, weight: Tensor) -> Tensor:
    """weight is [3, 3, 3, C, C]."""
    batch, depth, height, width, channels = x.raw.shape
    out = x.raw.new_empty(x.raw.shape)
    _conv3[cdiv(width, ROWS), depth, batch](
        x.raw.contiguous(),
        x.norm,
        weight,
        out,
        depth,
        height,
        width,
        channels,
        ROWS,
        pow2(3 * channels) // 2,
        pow2(channels),
        num_warps=ROWS // 16,
        num_stages=1,
    )
    return out


@triton.jit
def _plane_weights(
    w: tl.tensor, dz: tl.tensor, k: tl.tensor, n: tl.tensor, C: tl.constexpr
) -> tuple:
    w += dz * 9 * C * C
    return (
        load_matrix(w, k, n, 3 * C, C),
        load_matrix(w + 3 * C * C, k, n, 3 * C, C),
        load_matrix(w + 6 * C * C, k, n, 3 * C, C),
    )


@triton.jit
def _fetch(line: tl.tensor, in_volume: tl.tensor, at: tl.tensor, LINE: tl.constexpr) -> tl.tensor:
    return tl.load(line + at, in_volume & (at >= 0) & (at < LINE), -float("inf"))


@triton.jit
def _feed(
    a: tl.tensor,
    scale: tl.tensor,
    shift: tl.tensor,
    w: tl.tensor,
    below: tl.tensor,
    level: tl.tensor,
    above: tl.tensor,
) -> tuple:
    a = tl.maximum(a * scale[None, :] + shift[None, :], tl.zeros_like(a), tl.PropagateNan.ALL).to(
        tl.float16
    )
    return tl.dot(a, w[0], below), tl.dot(a, w[1], level), tl.dot(a, w[2], above)


@triton.jit
def _conv3(
    x: tl.tensor,
    norm: tl.tensor,
    w: tl.tensor,
    out: tl.tensor,
    D: tl.constexpr,
    H: tl.constexpr,
    W: tl.constexpr,
    C: tl.constexpr,
    ROWS: tl.constexpr,
    HEAD: tl.constexpr,
    NP: tl.constexpr,
) -> None:
    z, sample = tl.program_id(1), tl.program_id(2)
    LINE: tl.constexpr = W * C
    x += sample.to(tl.int64) * D * H * LINE
    out += (sample.to(tl.int64) * D + z) * H * LINE
    norm += sample * 2 * C
    col = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * C
    # Three neighbours along W are 3C adjacent values, read as two power-of-two pieces.
    n, head, tail = tl.arange(0, NP), tl.arange(0, HEAD), HEAD + tl.arange(0, 3 * C - HEAD)
    scale_h, shift_h = (
        tl.load(norm + head % C).to(tl.float16),
        tl.load(norm + C + head % C).to(tl.float16),
    )
    scale_t, shift_t = (
        tl.load(norm + tail % C).to(tl.float16),
        tl.load(norm + C + tail % C).to(tl.float16),
    )
    w_h = (
        _plane_weights(w, 0, head, n, C),
        _plane_weights(w, 1, head, n, C),
        _plane_weights(w, 2, head, n, C),
    )
    w_t = (
        _plane_weights(w, 0, tail, n, C),
        _plane_weights(w, 1, tail, n, C),
        _plane_weights(w, 2, tail, n, C),
    )
    keep = (n < C)[None, :]
    if W % ROWS:
        keep &= col < LINE
    level = tl.zeros((ROWS, NP), tl.float32)
    above = tl.zeros((ROWS, NP), tl.float32)
    for y in range(H):
        # Input line y feeds output lines y + 1 (below) and y (level), and completes y - 1 (above).
        below = tl.zeros((ROWS, NP), tl.float32)
        for dz in tl.static_range(3):
            line, in_volume = x + ((z + dz - 1) * H + y) * LINE, (z + dz >= 1) & (z + dz <= D)
            a_h = _fetch(line, in_volume, col - C + head[None, :], LINE)
            a_t = _fetch(line, in_volume, col - C + tail[None, :], LINE)
            below, level, above = _feed(a_h, scale_h, shift_h, w_h[dz], below, level, above)
            below, level, above = _feed(a_t, scale_t, shift_t, w_t[dz], below, level, above)
        tl.store(out + (y - 1) * LINE + (col + n[None, :]), above, keep & (y > 0))
        above, level = level, below
    tl.store(out + (H - 1) * LINE + (col + n[None, :]), above, keep)
