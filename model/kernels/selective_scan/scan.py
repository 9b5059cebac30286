"""Mamba between its two outer projections, along several orders of the same tokens."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from model.kernels import backend
from model.kernels.conv.pointwise import linear
from model.kernels.packed_weights import cast, packed
from model.kernels.selective_scan.recurrence import recur

STATES = 16
CONV_WIDTH = 4


class ScanWeights(NamedTuple):
    conv: Tensor  # [E, 1, CONV_WIDTH]
    conv_bias: Tensor  # [E]
    select: Tensor  # [R + 2 * STATES, E]: gives the step's low-rank form, B and C
    step: Tensor  # [E, R]
    step_bias: Tensor  # [E]
    a_log: Tensor  # [E, STATES]
    skip: Tensor  # [E]


def selective_scan(xz: Tensor, order: Tensor, w: ScanWeights) -> Tensor:
    """Scans xz [B, T, 2E] along each row of order [ways, T], a permutation of the tokens.

    Gives [B, ways, T, E], with the tokens back in the order of xz.
    """
    on_mamba_ssm = backend.on_mamba_ssm(xz)
    if backend.infers_on_triton(xz) and not on_mamba_ssm:
        return _fused(xz, order, w)
    ways, tokens = order.shape
    sequences = xz.index_select(1, order.flatten()).view(-1, tokens, xz.shape[-1])
    x, z = sequences.chunk(2, -1)
    y = _mamba_ssm(x, z, w) if on_mamba_ssm else _plain(x, z, w)
    back = order.argsort(1) + tokens * torch.arange(ways, device=order.device)[:, None]
    y = y.reshape(len(xz), ways * tokens, -1).index_select(1, back.flatten())
    return y.unflatten(1, (ways, tokens))


def _plain(x: Tensor, z: Tensor, w: ScanWeights) -> Tensor:
    padded, u = F.pad(x, (0, 0, CONV_WIDTH - 1, 0)), cast(w.conv_bias, x)
    for lag, tap in enumerate(packed(_conv_taps, w.conv).to(x.dtype)):
        u = torch.addcmul(u, padded[:, lag : lag + x.shape[1]], tap)
    u = F.silu(u)
    dt, b, c = _select(u, w)
    y = recur(u, F.softplus(dt.float() + w.step_bias), packed(_rates, w.a_log), b, c)
    return torch.addcmul(y, u, cast(w.skip, u)) * F.silu(z)


def _mamba_ssm(x: Tensor, z: Tensor, w: ScanWeights) -> Tensor:
    from causal_conv1d import causal_conv1d_fn
    from mamba_ssm.ops.selective_scan_interface import selective_scan_fn

    u = causal_conv1d_fn(x.mT.contiguous(), w.conv[:, 0], w.conv_bias, activation="silu")
    dt, b, c = (part.mT for part in _select(u.mT, w))
    a = packed(_rates, w.a_log)
    return selective_scan_fn(u, dt, a, b, c, w.skip, z.mT, w.step_bias, delta_softplus=True).mT


def _fused(xz: Tensor, order: Tensor, w: ScanWeights) -> Tensor:
    from model.kernels.selective_scan import scan_triton

    u = scan_triton.causal_conv(xz, order, packed(_conv_taps, w.conv), w.conv_bias)
    low_rank, bc = cast(w.select, u).split([w.step.shape[1], 2 * STATES])
    dt = linear(F.linear(u, low_rank), w.step, w.step_bias)
    return scan_triton.scan(u, dt, F.linear(u, bc), xz, order, packed(_rates, w.a_log), w.skip)


def _select(u: Tensor, w: ScanWeights) -> tuple[Tensor, Tensor, Tensor]:
    """Each token's step (before its bias and softplus), B and C."""
    low_rank, b, c = linear(u, w.select).split([w.step.shape[1], STATES, STATES], -1)
    return linear(low_rank, w.step), b, c


def _conv_taps(conv: Tensor) -> Tensor:
    return conv[:, 0].T.contiguous()


def _rates(a_log: Tensor) -> Tensor:
    return -a_log.exp()
