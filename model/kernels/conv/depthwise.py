"""Convolutions of each channel by itself."""

from math import gcd
from typing import Any

import torch
from torch import Tensor
from torch.nn.grad import conv3d_weight

from model.kernels import backend
from model.kernels.conv.convolve import library_convolve, needs_fp32_gradient
from model.kernels.feature_map import FeatureMap, Map, as_feature_map, channels_first, same_padding
from model.kernels.norm.norm import materialise
from model.kernels.packed_weights import packed, taps


def depthwise(x: Map, weight: Tensor, dilation: int = 1) -> FeatureMap:
    """weight is [C, 1, kz, ky, kx]."""
    x, fused = as_feature_map(x), False
    if backend.on_triton(x.raw):
        from model.kernels.conv import depthwise_triton

        fused = depthwise_triton.accepts(x.raw, weight)
    if torch.is_grad_enabled():
        return FeatureMap(
            _Depthwise.apply(materialise(x), taps(weight, weight.dtype), dilation, fused)
        )
    return _convolve(x, packed(taps, weight, x.raw.dtype), dilation, fused)


class _Depthwise(torch.autograd.Function):
    """From here on, weight is [kz, ky, kx, C]."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, dilation: int, fused: bool) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.options = dilation, fused
        return _convolve(FeatureMap(x), weight, dilation, fused).raw

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), dy = ctx.saved_tensors, dy.contiguous()
        dx = _convolve(FeatureMap(dy), weight.flip(0, 1, 2), *ctx.options).raw
        return dx, _weight_gradient(x, dy, weight.shape[:3], *ctx.options), None, None


def _convolve(x: FeatureMap, weight: Tensor, dilation: int, fused: bool) -> FeatureMap:
    if fused:
        from model.kernels.conv import depthwise_triton

        return FeatureMap(depthwise_triton.depthwise(materialise(x), weight, dilation))
    weight = weight.movedim(-1, 0)[:, None].to(x.raw.dtype)
    return library_convolve(x, weight, None, (1, 1, 1), dilation)


def _weight_gradient(x: Tensor, dy: Tensor, size: torch.Size, dilation: int, fused: bool) -> Tensor:
    if fused:
        from model.kernels.conv import depthwise_triton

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
