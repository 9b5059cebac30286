"""Narrow products over channels on Triton. Inputs are normalised on load, never concatenated."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from model.kernels.feature_map import FeatureMap, Triple
from model.kernels.tiles_triton import MAX_OFFSET, apply_norm, cdiv, load_matrix, pow2, store_pair

ROWS = 64


def accepts(inputs: list[FeatureMap], outputs: int, children: int = 1) -> bool:
    """All weights stay on the chip; cuBLAS is better for anything wider."""
    first = inputs[0]
    return (
        len(inputs) <= 3
        and all(x.channels == first.channels for x in inputs)
        and len(inputs) * pow2(first.channels) <= 192
        and outputs <= 64
        and first.voxels * children * outputs < MAX_OFFSET
    )


def pointwise(
    inputs: list[FeatureMap], weight: Tensor, bias: Tensor | None = None, up: Triple = (1, 1, 1)
) -> FeatureMap:
    """weight is [inputs, K, N] or, for a transposed convolution by `up`, [children, K, N]."""
    batch, depth, height, width, k = inputs[0].raw.shape
    n, children, voxels = weight.shape[-1], up[0] * up[1] * up[2], inputs[0].voxels
    steps = max(4, cdiv(voxels * children, ROWS * 1024))
    parts = cdiv(voxels, ROWS * steps)
    out = weight.new_empty(batch, depth * up[0], height * up[1], width * up[2], n)
    # A norm would cancel a bias, so only a product without one needs sums.
    sums = (
        out.new_empty(batch, parts * children, 2, n, dtype=torch.float32) if bias is None else None
    )
    absent = [(None, None, "none")] * (3 - len(inputs))
    a, b, c = [(x.raw.contiguous(), x.norm, x.act) for x in inputs] + absent
    _pointwise[children, parts, batch](
        *a[:2],
        *b[:2],
        *c[:2],
        weight,
        bias,
        out,
        sums,
        voxels,
        steps,
        height,
        width,
        k,
        n,
        *up,
        a[2],
        b[2],
        c[2],
        ROWS,
        max(16, pow2(k)),
        max(16, pow2(n)),
        num_warps=ROWS // 16,
        num_stages=3,
    )
    return FeatureMap(out, sums=sums)


@triton.jit
def _operand(
    x: tl.tensor,
    norm: tl.tensor,
    sample: tl.tensor,
    row: tl.tensor,
    voxels: tl.tensor,
    k: tl.tensor,
    K: tl.constexpr,
    ACT: tl.constexpr,
) -> tl.tensor:
    at = x + sample.to(tl.int64) * voxels * K + (row[:, None] * K + k[None, :])
    value = tl.load(at, (row < voxels)[:, None] & (k < K)[None, :], 0.0)
    return apply_norm(value.to(tl.float32) if ACT == "gelu" else value, norm, sample, k, K, ACT).to(
        tl.float16
    )


@triton.jit
def _pointwise(
    x0: tl.tensor,
    norm0: tl.tensor,
    x1: tl.tensor,
    norm1: tl.tensor,
    x2: tl.tensor,
    norm2: tl.tensor,
    w: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    sums: tl.tensor,
    voxels: tl.tensor,
    steps: tl.tensor,
    H: tl.constexpr,
    W: tl.constexpr,
    K: tl.constexpr,
    N: tl.constexpr,
    UZ: tl.constexpr,
    UY: tl.constexpr,
    UX: tl.constexpr,
    ACT0: tl.constexpr,
    ACT1: tl.constexpr,
    ACT2: tl.constexpr,
    ROWS: tl.constexpr,
    KP: tl.constexpr,
    NP: tl.constexpr,
) -> None:
    child, part, sample = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    k, n = tl.arange(0, KP), tl.arange(0, NP)
    w0 = load_matrix(w + child * K * N, k, n, K, N)
    if x1 is not None:
        w1 = load_matrix(w + K * N, k, n, K, N)
    if x2 is not None:
        w2 = load_matrix(w + 2 * K * N, k, n, K, N)
    out += sample.to(tl.int64) * voxels * (UZ * UY * UX * N)
    total = tl.zeros((ROWS, NP), tl.float32)
    squares = tl.zeros((ROWS, NP), tl.float32)
    for step in range(steps):
        row = (part * steps + step) * ROWS + tl.arange(0, ROWS)
        acc = tl.dot(_operand(x0, norm0, sample, row, voxels, k, K, ACT0), w0)
        if x1 is not None:
            acc = tl.dot(_operand(x1, norm1, sample, row, voxels, k, K, ACT1), w1, acc)
        if x2 is not None:
            acc = tl.dot(_operand(x2, norm2, sample, row, voxels, k, K, ACT2), w2, acc)
        if bias is not None:
            acc += tl.load(bias + n, n < N, 0.0)[None, :]
        z = row // (H * W) * UZ + child // (UY * UX)
        y = row // W % H * UY + child // UX % UY
        target = (z * (H * UY) + y) * (W * UX) + row % W * UX + child % UX
        tl.store(
            out + target[:, None] * N + n[None, :], acc, (row < voxels)[:, None] & (n < N)[None, :]
        )
        if sums is not None:
            acc = tl.where((row < voxels)[:, None], acc, 0.0).to(tl.float16).to(tl.float32)
            total += acc
            squares += acc * acc
    if sums is not None:
        slot = (sample * tl.num_programs(1) + part) * (UZ * UY * UX) + child
        store_pair(sums, slot, n, tl.sum(total, 0), tl.sum(squares, 0), N)
