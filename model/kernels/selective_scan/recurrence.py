"""Mamba's linear recurrence: h = exp(step A) h + step B u, and y = C h."""

from typing import Any

import torch
from torch import Tensor

from model.kernels import backend

_BLOCK_VALUES = {"cpu": 2**20}  # states held at once; on a CPU, what stays in cache


def recur(u: Tensor, step: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """u and fp32 step are [S, T, E]; fp32 a is [E, N]; b and c are [S, T, N]. Gives [S, T, E]."""
    if backend.on_triton(u):
        from model.kernels.selective_scan import recurrence_triton

        return recurrence_triton.Recurrence.apply(*(x.contiguous() for x in (u, step, a, b, c)))
    u_t, step_t, b_t, c_t = (x.transpose(0, 1).float().contiguous() for x in (u, step, b, c))
    return _Recurrence.apply(u_t, step_t, a.T.contiguous(), b_t, c_t).transpose(0, 1).to(u.dtype)


def _accumulate(decay: Tensor, fed: Tensor) -> Tensor:
    """Turns fed[t] into decay[t] * fed[t - 1] + fed[t], in log T steps. Spoils `decay`."""
    if len(fed) > 1:
        # Join neighbours into one step, solve for the odd tokens, then fill in the even ones.
        fed[1::2].addcmul_(decay[1::2], fed[:-1:2])
        _accumulate(decay[1::2].mul_(decay[:-1:2]), fed[1::2])
        fed[2::2].addcmul_(decay[2::2], fed[1:-1:2])
    return fed


def _states(u: Tensor, step: Tensor, a: Tensor, b: Tensor, before: Tensor) -> Tensor:
    """The states [T, S, N, E] of one block of tokens."""
    decay = (step[:, :, None] * a).exp_()
    fed = (step * u)[:, :, None] * b[..., None]
    fed[0].addcmul_(decay[0], before)
    return _accumulate(decay, fed)


def _over_states(weights: Tensor, states: Tensor) -> Tensor:
    return (weights[:, :, None] @ states)[:, :, 0]


def _over_channels(weights: Tensor, states: Tensor) -> Tensor:
    return (weights[:, :, None] @ states.mT)[:, :, 0]


class _Recurrence(torch.autograd.Function):
    """Time first, and a as [N, E]. Keeps one state a block, and recomputes the rest going back."""

    @staticmethod
    def forward(ctx: Any, u: Tensor, step: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        marks = [u.new_zeros(u.shape[1], *a.shape)]
        size = max(8, _BLOCK_VALUES.get(u.device.type, 2**26) // marks[0].numel())
        ctx.blocks = [slice(start, start + size) for start in range(0, len(u), size)]
        y = torch.empty_like(u)
        for at in ctx.blocks:
            states = _states(u[at], step[at], a, b[at], marks[-1])
            y[at] = _over_states(c[at], states)
            marks.append(states[-1].clone())
        ctx.save_for_backward(u, step, a, b, c, *marks[:-1])
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, ...]:
        u, step, a, b, c, *marks = ctx.saved_tensors
        du, d_step, da, db, dc = (torch.zeros_like(x) for x in (u, step, a, b, c))
        after = torch.zeros_like(marks[0])
        for at, before in zip(reversed(ctx.blocks), reversed(marks), strict=True):
            states = _states(u[at], step[at], a, b[at], before)
            dc[at] = _over_channels(dy[at], states)
            # A state's gradient obeys the same recurrence backwards, with the next token's decay.
            later = (step[at].roll(-1, 0).flip(0)[:, :, None] * a).exp_()
            adjoint = dy[at].flip(0)[:, :, None] * c[at].flip(0)[..., None]
            adjoint[0] += after
            adjoint = _accumulate(later, adjoint).flip(0)
            after = adjoint[0] * (step[at][0, :, None] * a).exp_()
            stepped, d_fed = step[at] * u[at], _over_states(b[at], adjoint)
            d_exponent = states.addcmul_(stepped[:, :, None], b[at][..., None], value=-1)
            d_exponent *= adjoint
            du[at], db[at] = d_fed * step[at], _over_channels(stepped, adjoint)
            d_step[at] = d_fed * u[at] + (d_exponent * a).sum(2)
            da += d_exponent.mul_(step[at][:, :, None]).sum((0, 1))
        return du, d_step, da, db, dc
