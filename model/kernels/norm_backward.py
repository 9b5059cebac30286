"""Instance norm with a gradient, which stays channels-last."""

from typing import Any

import torch
from torch import Tensor

from model.kernels import backend
from model.kernels.lazy import EPSILON, Activation, Affine, activate, channels_first, channels_last


def norm_act(x: Tensor, act: Activation, affine: Affine | None) -> Tensor:
    if backend.on_triton(x):
        from model.kernels.norm_backward_triton import NormAct

        return NormAct.apply(x.contiguous(), *(affine or (None, None)), act)
    unit = _Standardise.apply(x.contiguous()).to(x.dtype)
    if affine:
        gain, bias = (parameter.to(x.dtype) for parameter in affine)
        unit = torch.addcmul(bias, unit, gain)
    return activate(unit, act)


class _Standardise(torch.autograd.Function):
    """Group norm with one channel a group, whose own backward pass is several times slower."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        batch, voxels, channels = x.flatten(1, 3).shape
        # Only on a CPU does group norm read channels-last; fp32 gains keep its statistics fp32.
        x = channels_first(x) if x.is_cpu else channels_first(x).float().contiguous()
        gain = torch.ones(channels, device=x.device)
        unit, _, rstd = torch.native_group_norm(
            x, gain, None, batch, channels, voxels, channels, EPSILON
        )
        unit = channels_last(unit)
        ctx.save_for_backward(unit, rstd)
        return unit

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Tensor:
        unit, rstd = ctx.saved_tensors
        batch, _, _, width, channels = unit.shape
        # Whole lines of W * C values vectorise, however few the channels.
        g, u = (x.reshape(batch, -1, width * channels) for x in (dy, unit))

        def average(x: Tensor) -> Tensor:
            return x.mean(1).view(batch, width, channels).mean(1, dtype=torch.float32)

        def along_line(value: Tensor) -> Tensor:
            return value.to(g.dtype).repeat(1, width)[:, None]

        dx = g * u
        shift, slope = along_line(-rstd * average(g)), along_line(-rstd * average(dx))
        return torch.addcmul(shift, u, slope, out=dx).addcmul_(g, along_line(rstd)).view_as(unit)
