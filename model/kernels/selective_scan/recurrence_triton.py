"""Mamba's recurrence on Triton, with its backward pass. The state has 16 values."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from model.kernels.tiles_triton import cdiv

ROWS, COLS = 8, 8


class Recurrence(torch.autograd.Function):
    """Keeps the state before each block of tokens, and recomputes the rest going back."""

    @staticmethod
    def forward(ctx: Any, u: Tensor, step: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        sequences, tokens, inner = u.shape
        y, marks = torch.empty_like(u), a.new_empty(sequences, cdiv(tokens, ROWS), 16, inner)
        _scan_forward[inner // COLS, sequences](
            u, step, a, b, c, y, marks, tokens, inner, ROWS, COLS, num_warps=1
        )
        ctx.save_for_backward(u, step, a, b, c, marks)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, ...]:
        u, step, a, b, c, marks = ctx.saved_tensors
        sequences, tokens, inner = u.shape
        du, d_step, da = (
            torch.empty_like(u),
            torch.empty_like(step),
            a.new_empty(sequences, inner, 16),
        )
        db, dc = a.new_empty(2, sequences, tokens, inner // COLS, 16)
        _scan_backward[inner // COLS, sequences](
            u,
            step,
            a,
            b,
            c,
            marks,
            dy.contiguous(),
            du,
            d_step,
            da,
            db,
            dc,
            tokens,
            inner,
            ROWS,
            COLS,
            num_warps=1,
        )
        return du, d_step, da.sum(0), db.sum(2).to(b.dtype), dc.sum(2).to(c.dtype)


@triton.jit
def chain(decay0: tl.tensor, state0: tl.tensor, decay1: tl.tensor, state1: tl.tensor) -> tuple:
    return decay0 * decay1, decay1 * state0 + state1


@triton.jit
def load_rows(
    x: tl.tensor, row: tl.tensor, inside: tl.tensor, col: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    return tl.load(x + row * WIDTH + col[None, :], inside, 0.0).to(tl.float32)


@triton.jit
def block_states(
    x: tl.tensor, delta: tl.tensor, b: tl.tensor, rate: tl.tensor, before: tl.tensor
) -> tuple:
    fed = (delta * x)[:, None, :] * b[:, :, None]
    decay, states = tl.associative_scan(
        (tl.exp(delta[:, None, :] * rate[None, :, :]), fed), 0, chain
    )
    return states + decay * before[None, :, :], fed


@triton.jit
def _scan_forward(
    u: tl.tensor,
    step: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    y: tl.tensor,
    marks: tl.tensor,
    tokens: tl.tensor,
    E: tl.constexpr,
    ROWS: tl.constexpr,
    COLS: tl.constexpr,
) -> None:
    e, n, i = tl.program_id(0) * COLS + tl.arange(0, COLS), tl.arange(0, 16), tl.arange(0, ROWS)
    sequence, chunks = tl.program_id(1), tl.cdiv(tokens, ROWS)
    rate = tl.load(a + e[None, :] * 16 + n[:, None])
    state = tl.zeros((16, COLS), tl.float32)
    for chunk in range(chunks):
        row, inside = (
            (sequence * tokens + chunk * ROWS + i)[:, None],
            (chunk * ROWS + i < tokens)[:, None],
        )
        tl.store(marks + ((sequence * chunks + chunk) * 16 + n[:, None]) * E + e[None, :], state)
        states, _ = block_states(
            load_rows(u, row, inside, e, E),
            load_rows(step, row, inside, e, E),
            load_rows(b, row, inside, n, 16),
            rate,
            state,
        )
        state = tl.sum(tl.where((i == ROWS - 1)[:, None, None], states, 0.0), 0)
        tl.store(
            y + row * E + e[None, :],
            tl.sum(states * load_rows(c, row, inside, n, 16)[:, :, None], 1),
            inside,
        )


@triton.jit
def _scan_backward(
    u: tl.tensor,
    step: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    marks: tl.tensor,
    dy: tl.tensor,
    du: tl.tensor,
    d_step: tl.tensor,
    da: tl.tensor,
    db: tl.tensor,
    dc: tl.tensor,
    tokens: tl.tensor,
    E: tl.constexpr,
    ROWS: tl.constexpr,
    COLS: tl.constexpr,
) -> None:
    e, n, i = tl.program_id(0) * COLS + tl.arange(0, COLS), tl.arange(0, 16), tl.arange(0, ROWS)
    sequence, chunks = tl.program_id(1), tl.cdiv(tokens, ROWS)
    rate = tl.load(a + e[None, :] * 16 + n[:, None])
    after = tl.zeros((16, COLS), tl.float32)
    d_rate = tl.zeros((16, COLS), tl.float32)
    for back in range(chunks):
        chunk = chunks - 1 - back
        t = (chunk * ROWS + i)[:, None]
        row, inside = sequence * tokens + t, t < tokens
        x, delta, g = (
            load_rows(u, row, inside, e, E),
            load_rows(step, row, inside, e, E),
            load_rows(dy, row, inside, e, E),
        )
        b_now = load_rows(b, row, inside, n, 16)
        before = tl.load(marks + ((sequence * chunks + chunk) * 16 + n[:, None]) * E + e[None, :])
        states, fed = block_states(x, delta, b_now, rate, before)
        # A state's gradient obeys the same recurrence run backwards, with the next token's decay.
        later = tl.exp(
            load_rows(step, row + 1, t + 1 < tokens, e, E)[:, None, :] * rate[None, :, :]
        )
        decay, adjoint = tl.associative_scan(
            (later, g[:, None, :] * load_rows(c, row, inside, n, 16)[:, :, None]),
            0,
            chain,
            reverse=True,
        )
        adjoint += decay * after[None, :, :]
        after = tl.sum(tl.where((i == 0)[:, None, None], adjoint, 0.0), 0)
        d_fed, d_exponent = tl.sum(adjoint * b_now[:, :, None], 1), adjoint * (states - fed)
        d_rate += tl.sum(d_exponent * delta[:, None, :], 0)
        tl.store(du + row * E + e[None, :], d_fed * delta, inside)
        tl.store(
            d_step + row * E + e[None, :],
            d_fed * x + tl.sum(d_exponent * rate[None, :, :], 1),
            inside,
        )
        share = (row * tl.num_programs(0) + tl.program_id(0)) * 16 + n[None, :]
        tl.store(db + share, tl.sum(adjoint * (delta * x)[:, None, :], 2), inside)
        tl.store(dc + share, tl.sum(states * g[:, None, :], 2), inside)
    tl.store(da + (sequence * E + e[None, :]) * 16 + n[:, None], d_rate)
