"""Pieces that the Triton kernels share. Maps are fp16 and contiguous as [B, D, H, W, C]."""

import triton
import triton.language as tl

cdiv, pow2 = triton.cdiv, triton.next_power_of_2

MAX_OFFSET = 2**31  # offsets inside one sample are 32-bit
MAX_GRID = 65535  # along a grid's second and third axes


@triton.jit
def activate(x: tl.tensor, ACT: tl.constexpr) -> tl.tensor:
    # NaN must propagate, so that an overflow shows in the logits.
    if ACT == "relu":
        x = tl.maximum(x, 0.0, tl.PropagateNan.ALL)
    elif ACT == "leaky":
        x = tl.maximum(x, 0.01 * x)
    elif ACT == "gelu":
        x = 0.5 * x * (1.0 + tl.erf(x * 0.7071067811865476))
    return x


@triton.jit
def apply_norm(
    x: tl.tensor,
    norm: tl.tensor,
    sample: tl.tensor,
    c: tl.tensor,
    C: tl.constexpr,
    ACT: tl.constexpr,
) -> tl.tensor:
    """What a `FeatureMap` stands for, on a tile [rows, c]. `norm` may be None."""
    if norm is not None:
        scale = tl.load(norm + sample * 2 * C + c, c < C, 0.0)
        shift = tl.load(norm + sample * 2 * C + C + c, c < C, 0.0)
        x = x.to(tl.float32) * scale[None, :] + shift[None, :]
    return activate(x, ACT)


@triton.jit
def store_pair(
    pairs: tl.tensor,
    slot: tl.tensor,
    c: tl.tensor,
    first: tl.tensor,
    second: tl.tensor,
    C: tl.constexpr,
) -> None:
    """Writes one slot of pairs [slots, 2, C]."""
    tl.store(pairs + slot * 2 * C + c, first, c < C)
    tl.store(pairs + slot * 2 * C + C + c, second, c < C)


@triton.jit
def load_matrix(
    w: tl.tensor, k: tl.tensor, n: tl.tensor, K: tl.constexpr, N: tl.constexpr
) -> tl.tensor:
    return tl.load(w + k[:, None] * N + n[None, :], (k < K)[:, None] & (n < N)[None, :], 0.0)
