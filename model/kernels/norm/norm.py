"""Instance norm, activations and sums of feature maps."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from model.kernels import backend
from model.kernels.feature_map import (
    EPSILON,
    Activation,
    Affine,
    FeatureMap,
    Map,
    activate,
    as_feature_map,
    plane_sums,
)
from model.kernels.slabs import by_slabs


def normalise(x: Map, act: Activation = "none", affine: Affine | None = None) -> FeatureMap:
    """act(instance_norm(x) * gain + bias), left for the consumer to apply where that is faster."""
    x = as_feature_map(x)
    if torch.is_grad_enabled():
        return FeatureMap(norm_act(materialise(x), act, affine))
    if backend.on_triton(x.raw):
        from model.kernels.norm import norm_triton

        return norm_triton.normalise(x, act, affine)
    x = _settled(x, summed=True) if x.pending else x
    norm = fold(plane_sums(x.raw) if x.sums is None else x.sums, x.voxels, affine)
    return FeatureMap(x.raw, norm, act)


def materialise(x: Map) -> Tensor:
    x = as_feature_map(x)
    return _settled(x, summed=False).raw if x.pending else x.raw


def add(x: Map, y: Map, act: Activation = "none") -> Tensor:
    """act(x + y)."""
    if backend.infers_on_triton(as_feature_map(x).raw):
        from model.kernels.norm import norm_triton

        return norm_triton.materialise(as_feature_map(x), plus=as_feature_map(y), act=act)

    def compute(a: Tensor, b: Tensor) -> Tensor:
        return activate(a + b, act, inplace=True)

    return by_slabs(
        compute, [as_feature_map(x), as_feature_map(y)], as_feature_map(x).channels, summed=False
    ).raw


def mean(x: Tensor) -> Tensor:
    """The average over space: fp32 [B, C]."""
    if backend.infers_on_triton(x):
        from model.kernels.norm import norm_triton

        return norm_triton.sums_of(FeatureMap(x))[:, :, 0].sum(1) / as_feature_map(x).voxels
    return x.mean((1, 2, 3), dtype=torch.float32)


def scaled(x: Tensor, factor: Tensor) -> FeatureMap:
    """x times a fp32 factor [B, C], which rides as a norm without a shift."""
    return FeatureMap(x, F.pad(factor[:, None], (0, 0, 0, 1)))


def fold(sums: Tensor, count: int, affine: Affine | None) -> Tensor:
    """Partial sums to instance norm's scale and shift."""
    average, square = (sums.sum(1, dtype=torch.float64) / count).unbind(1)
    gain, bias = affine or (1.0, 0.0)
    scale = gain * torch.rsqrt((square - average * average).clamp(min=0) + EPSILON)
    return torch.stack([scale, bias - average * scale], 1).float()


def _settled(x: FeatureMap, summed: bool) -> FeatureMap:
    return by_slabs(lambda value: value, [x], x.channels, summed=summed)


def norm_act(x: Tensor, act: Activation, affine: Affine | None) -> Tensor:
    """Instance norm with a gradient, which stays channels-last."""
    if backend.on_triton(x):
        from model.kernels.norm.norm_backward_triton import NormAct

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
