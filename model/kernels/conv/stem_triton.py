"""The first convolution on Triton: one input channel, as a gathered product."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from model.kernels.feature_map import FeatureMap
from model.kernels.tiles_triton import MAX_OFFSET, cdiv, load_matrix, pow2, store_pair

ROWS, STEPS = 64, 32


def accepts(x: FeatureMap, weight: Tensor) -> bool:
    outputs, inputs, kz, ky, kx = weight.shape
    fits = 16 <= kz * ky * kx <= 128 and 16 <= outputs <= 64
    return inputs == 1 and ky == kx and fits and x.voxels * outputs < MAX_OFFSET


def stem(image: Tensor, weight: Tensor) -> FeatureMap:
    """image is [B, D, H, W, 1], and weight [KZ, K, K, N]."""
    (batch, depth, height, width, _), (kz, size, _, n) = image.shape, weight.shape
    parts = cdiv(depth * height * width, ROWS * STEPS)
    out = weight.new_empty(batch, depth, height, width, n)
    sums = out.new_empty(batch, parts, 2, n, dtype=torch.float32)
    padded = torch.nn.functional.pad(image[..., 0], (size // 2,) * 4 + (kz // 2,) * 2).contiguous()
    _stem[parts, batch](
        padded,
        weight,
        out,
        sums,
        depth,
        height,
        width,
        n,
        kz,
        size,
        STEPS,
        ROWS,
        pow2(kz * size**2),
        pow2(n),
        num_warps=ROWS // 16,
        num_stages=1,
    )
    return FeatureMap(out, sums=sums)


@triton.jit
def _stem(
    padded: tl.tensor,
    w: tl.tensor,
    out: tl.tensor,
    sums: tl.tensor,
    D: tl.constexpr,
    H: tl.constexpr,
    W: tl.constexpr,
    N: tl.constexpr,
    KZ: tl.constexpr,
    SIZE: tl.constexpr,
    STEPS: tl.constexpr,
    ROWS: tl.constexpr,
    KP: tl.constexpr,
    NP: tl.constexpr,
) -> None:
    part, sample = tl.program_id(0), tl.program_id(1)
    HP: tl.constexpr = H + SIZE - 1
    WP: tl.constexpr = W + SIZE - 1
    k, n = tl.arange(0, KP), tl.arange(0, NP)
    weights = load_matrix(w, k, n, KZ * SIZE * SIZE, N)
    tap = tl.minimum(k, KZ * SIZE * SIZE - 1)
    tap = (tap // (SIZE * SIZE) * HP + tap // SIZE % SIZE) * WP + tap % SIZE
    padded += sample * (D + KZ - 1) * HP * WP
    out += sample.to(tl.int64) * D * H * W * N
    total = tl.zeros((ROWS, NP), tl.float32)
    squares = tl.zeros((ROWS, NP), tl.float32)
    for step in range(STEPS):
        row = (part * STEPS + step) * ROWS + tl.arange(0, ROWS)
        inside = (row < D * H * W)[:, None]
        corner = (row // (H * W) * HP + row // W % H) * WP + row % W
        acc = tl.dot(tl.load(padded + corner[:, None] + tap[None, :], inside, 0.0), weights)
        tl.store(out + row[:, None] * N + n[None, :], acc, inside & (n < N)[None, :])
        total += acc
        squares += acc * acc
    store_pair(sums, sample * tl.num_programs(0) + part, n, tl.sum(total, 0), tl.sum(squares, 0), N)
