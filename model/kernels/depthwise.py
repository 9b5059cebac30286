"""Convolutions of each channel by itself."""

from math import gcd
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from model.kernels import backend
from model.kernels.layouts import laid_out, taps
from model.kernels.lazy import Lazy, Map, channels_first, channels_last, same_padding
from model.kernels.norm import realise


def depthwise(x: Map, weight: Tensor, dilation: int = 1) -> Lazy:
    """weight is [C, 1, kz, ky, kx]."""
    x, fused = realise(x), False
    if backend.on_triton(x):
        from model.kernels import depthwise_triton

        fused = depthwise_triton.accepts(x, weight)
    dtype = weight.dtype if torch.is_grad_enabled() else x.dtype
    return Lazy(_Depthwise.apply(x, laid_out(taps, weight, dtype), dilation, fused))


class _Depthwise(torch.autograd.Function):
    """From here on, weight is [kz, ky, kx, C]."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, dilation: int, fused: bool) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.options = dilation, fused
        return _convolve(x, weight, dilation, fused)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), dy = ctx.saved_tensors, dy.contiguous()
        dx = _convolve(dy, weight.flip(0, 1, 2), *ctx.options)
        return dx, _weight_gradient(x, dy, weight.shape[:3], *ctx.options), None, None


def _convolve(x: Tensor, weight: Tensor, dilation: int, fused: bool) -> Tensor:
    if fused:
        from model.kernels import depthwise_triton

        return depthwise_triton.depthwise(x, weight, dilation)
    padding, weight = same_padding(weight.shape[:3], dilation), weight.movedim(-1, 0)[:, None]
    y = F.conv3d(channels_first(x), weight.to(x.dtype), None, 1, padding, dilation, len(weight))
    return channels_last(y)


def _weight_gradient(x: Tensor, dy: Tensor, size: torch.Size, dilation: int, fused: bool) -> Tensor:
    if fused:
        from model.kernels import depthwise_triton

        return depthwise_triton.weight_gradient(x, dy, size, dilation)
    # Libraries have no quick kernel for this. The diagonal of a grouped convolution's gradient
    # is 16 times the arithmetic, and still several times faster.
    channels, padding = x.shape[-1], same_padding(size, dilation)
    group = gcd(channels, 16)
    shape, groups = (channels, group, *size), channels // group
    blocks = torch.nn.grad.conv3d_weight(
        channels_first(x), shape, channels_first(dy), 1, padding, dilation, groups
    )
    return blocks.unflatten(0, (groups, group)).diagonal(dim1=1, dim2=2).movedim(0, 3).flatten(3)
