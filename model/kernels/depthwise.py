"""Convolutions of each channel by itself."""

from math import gcd
from typing import Any

import torch
from torch import Tensor
from torch.nn.grad import conv3d_weight

from model.kernels import backend
from model.kernels.convolve import library_convolve, needs_fp32_gradient
from model.kernels.layouts import laid_out, taps
from model.kernels.lazy import Lazy, Map, channels_first, lazy, same_padding
from model.kernels.norm import realise


def depthwise(x: Map, weight: Tensor, dilation: int = 1) -> Lazy:
    """weight is [C, 1, kz, ky, kx]."""
    x, fused = lazy(x), False
    if backend.on_triton(x.raw):
        from model.kernels import depthwise_triton

        fused = depthwise_triton.accepts(x.raw, weight)
    if torch.is_grad_enabled():
        return Lazy(_Depthwise.apply(realise(x), taps(weight, weight.dtype), dilation, fused))
    return _convolve(x, laid_out(taps, weight, x.raw.dtype), dilation, fused)


class _Depthwise(torch.autograd.Function):
    """From here on, weight is [kz, ky, kx, C]."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, dilation: int, fused: bool) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.options = dilation, fused
        return _convolve(Lazy(x), weight, dilation, fused).raw

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), dy = ctx.saved_tensors, dy.contiguous()
        dx = _convolve(Lazy(dy), weight.flip(0, 1, 2), *ctx.options).raw
        return dx, _weight_gradient(x, dy, weight.shape[:3], *ctx.options), None, None


def _convolve(x: Lazy, weight: Tensor, dilation: int, fused: bool) -> Lazy:
    if fused:
        from model.kernels import depthwise_triton

        return Lazy(depthwise_triton.depthwise(realise(x), weight, dilation))
    weight = weight.movedim(-1, 0)[:, None].to(x.raw.dtype)
    return library_convolve(x, weight, None, (1, 1, 1), dilation)


def _weight_gradient(x: Tensor, dy: Tensor, size: torch.Size, dilation: int, fused: bool) -> Tensor:
    if fused:
        from model.kernels import depthwise_triton

        return depthwise_triton.weight_gradient(x, dy, size, dilation)
    if needs_fp32_gradient(x, size, dilation):
        x, dy = x.float(), dy.float()
    # Libraries have no quick kernel for this. The diagonal of a grouped convolution's gradient
    # is 16 times the arithmetic, and still several times faster.
    channels, padding = x.shape[-1], same_padding(size, dilation)
    group = gcd(channels, 16)
    shape, groups = (channels, group, *size), channels // group
    blocks = conv3d_weight(
        channels_first(x), shape, channels_first(dy), 1, padding, dilation, groups
    )
    return blocks.unflatten(0, (groups, group)).diagonal(dim1=1, dim2=2).movedim(0, 3).flatten(3)
