"""Mamba's inference on Triton. Tokens are gathered on load and put back on store."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from model.kernels.selective_scan.recurrence_triton import block_states, load_rows
from model.kernels.tiles_triton import cdiv


def causal_conv(xz: Tensor, order: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The convolution and SiLU of xz [B, T, 2E] along order [ways, T]; gives [B, ways, T, E]."""
    batch, (ways, tokens), inner = len(xz), order.shape, xz.shape[2] // 2
    out = xz.new_empty(batch, ways, tokens, inner)
    cols = min(inner & -inner, 64)
    _causal_conv[cdiv(tokens, 32), inner // cols, batch * ways](
        xz, order, weight, bias, out, tokens, ways, inner, 32, cols
    )
    return out


def scan(
    u: Tensor, dt: Tensor, bc: Tensor, xz: Tensor, order: Tensor, a: Tensor, skip: Tensor
) -> Tensor:
    """The gated selective scan of u [B, ways, T, E], written in the token order of xz."""
    batch, ways, tokens, inner = u.shape
    out = torch.empty_like(u)
    # One warp is 2.8 times as fast as four.
    _scan[inner // 8, batch * ways](
        u, dt, bc, xz, order, a, skip, out, tokens, ways, inner, 16, 8, num_warps=1
    )
    return out


@triton.jit
def _causal_conv(
    xz: tl.tensor,
    order: tl.tensor,
    w: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    WAYS: tl.constexpr,
    E: tl.constexpr,
    ROWS: tl.constexpr,
    COLS: tl.constexpr,
) -> None:
    t, e = (
        tl.program_id(0) * ROWS + tl.arange(0, ROWS),
        tl.program_id(1) * COLS + tl.arange(0, COLS),
    )
    sample, way = tl.program_id(2) // WAYS, tl.program_id(2) % WAYS
    acc = tl.zeros((ROWS, COLS), tl.float32) + tl.load(bias + e)[None, :]
    for j in tl.static_range(4):
        inside = (t + j >= 3) & (t < tokens)
        token = sample * tokens + tl.load(order + way * tokens + t + j - 3, inside, 0)
        acc += (
            tl.load(xz + token[:, None] * 2 * E + e[None, :], inside[:, None], 0.0)
            * tl.load(w + j * E + e)[None, :]
        )
    tl.store(
        out + (tl.program_id(2) * tokens + t[:, None]) * E + e[None, :],
        acc * tl.sigmoid(acc),
        (t < tokens)[:, None],
    )


@triton.jit
def _scan(
    u: tl.tensor,
    dt: tl.tensor,
    bc: tl.tensor,
    xz: tl.tensor,
    order: tl.tensor,
    a: tl.tensor,
    skip: tl.tensor,
    out: tl.tensor,
    tokens: tl.tensor,
    WAYS: tl.constexpr,
    E: tl.constexpr,
    ROWS: tl.constexpr,
    COLS: tl.constexpr,
) -> None:
    e, n, i = tl.program_id(0) * COLS + tl.arange(0, COLS), tl.arange(0, 16), tl.arange(0, ROWS)
    sequence = tl.program_id(1)
    rate = tl.load(a + e[None, :] * 16 + n[:, None])
    gain = tl.load(skip + e)[None, :]
    state = tl.zeros((16, COLS), tl.float32)
    for start in range(0, tokens, ROWS):
        row, inside = (sequence * tokens + start + i)[:, None], (start + i < tokens)[:, None]
        x = load_rows(u, row, inside, e, E)
        step = load_rows(dt, row, inside, e, E)
        b = load_rows(bc, row, inside, n, 32)
        c = load_rows(bc + 16, row, inside, n, 32)
        token = tl.load(order + sequence % WAYS * tokens + start + i[:, None], inside, 0)
        z = tl.load(
            xz + (sequence // WAYS * tokens + token) * 2 * E + E + e[None, :], inside, 0.0
        ).to(tl.float32)
        step = tl.where(step > 20.0, step, tl.log(1.0 + tl.exp(step)))
        states, _ = block_states(x, step, b, rate, state)
        state = tl.sum(tl.where((i == ROWS - 1)[:, None, None], states, 0.0), 0)
        y = (tl.sum(states * c[:, :, None], 1) + gain * x) * z * tl.sigmoid(z)
        tl.store(out + (sequence * tokens + token) * E + e[None, :], y, inside)
