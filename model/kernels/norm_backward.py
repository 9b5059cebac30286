"""Instance norm with a gradient, which stays channels-last."""

from typing import Any

import torch
from torch import Tensor

from model.kernels import backend
from model.kernels.lazy import EPSILON, Activation, Affine, activate


def norm_act(x: Tensor, act: Activation, affine: Affine | None) -> Tensor:
    if backend.on_triton(x):
        from model.kernels.norm_backward_triton import NormAct

        return NormAct.apply(x.contiguous(), *(affine or (None, None)), act)
    wide = x.float() if x.dtype == torch.float16 else x  # squares would overflow fp16
    unit = _Standardise.apply(wide).to(x.dtype)
    if affine:
        gain, bias = (parameter.to(x.dtype) for parameter in affine)
        unit = torch.addcmul(bias, unit, gain)
    return activate(unit, act)


class _Standardise(torch.autograd.Function):
    """Torch's instance norm leaves channels-last, where its group norm is slow and imprecise."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        centred = x - _along_line(_average(x), x)
        rstd = torch.rsqrt(_average(centred * centred) + EPSILON)
        unit = centred.mul_(_along_line(rstd, x))
        ctx.save_for_backward(unit, rstd)
        return unit

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Tensor:
        unit, rstd = ctx.saved_tensors
        dx = dy * unit
        shift, slope = (_along_line(-rstd * _average(x), unit) for x in (dy, dx))
        return torch.addcmul(shift, unit, slope, out=dx).addcmul_(dy, _along_line(rstd, unit))


# These two work on whole lines of W * C values, which vectorise however few the channels are.


def _average(x: Tensor) -> Tensor:
    """fp32 [B, C]."""
    return x.sum((1, 2)).sum(1, dtype=torch.float32) / x.shape[1:4].numel()


def _along_line(value: Tensor, like: Tensor) -> Tensor:
    return value.to(like.dtype)[:, None, None, None].repeat(1, 1, 1, like.shape[3], 1)
