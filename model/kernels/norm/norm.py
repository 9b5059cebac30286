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
    """Torch's instance norm leaves channels-last, where its group norm is slow and imprecise.

    Its batch norm does neither. It is given each line of W * C values as so many channels, which
    vectorises however few the channels are, and keeps its running sums short enough to be exact.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        x, width = x.contiguous(), x.shape[3]
        unit, ones, rstds = torch.empty_like(x), _ones_along_line(x), []
        for lines, out in zip(_lines(x), _lines(unit), strict=True):
            means, variances = torch.batch_norm_update_stats(lines, ones.clone(), ones.clone(), 0)
            average = _across_line(means, width)
            variance = _across_line(variances + (means - average).square(), width)
            outputs = out, ones.new_empty(0), ones.new_empty(0)
            torch.native_batch_norm(
                lines, ones, None, average, variance, False, 0, EPSILON, out=outputs
            )
            rstds.append(torch.rsqrt(variance + EPSILON))
        ctx.save_for_backward(unit, torch.stack(rstds))
        return unit

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Tensor:
        unit, rstds = ctx.saved_tensors
        dx, ones, width = torch.empty_like(unit), _ones_along_line(unit), unit.shape[3]
        samples = zip(_lines(dy.contiguous()), _lines(unit), _lines(dx), rstds, strict=True)
        for gradient, lines, out, rstd in samples:
            # The gradients of a gain and a bias are the sums of dy * unit and of dy.
            _, *sums = torch.ops.aten.native_batch_norm_backward(
                gradient, lines, ones, None, None, 0 * ones, ones, True, 0, [False, True, True]
            )
            slope, shift = (
                (_across_line(s, width) * rstd / -len(lines)).to(dx.dtype) for s in sums
            )
            torch.addcmul(shift, lines, slope, out=out).addcmul_(gradient, rstd.to(dx.dtype))
        return dx


def _lines(x: Tensor) -> Tensor:
    """[B, D * H, W * C]."""
    return x.flatten(3).flatten(1, 2)


def _ones_along_line(x: Tensor) -> Tensor:
    dtype = torch.promote_types(x.dtype, torch.float32)
    return x.new_ones(x.shape[3:].numel(), dtype=dtype)


def _across_line(values: Tensor, width: int) -> Tensor:
    """Each of W * C values replaced by the mean of its channel's."""
    return values.view(width, -1).mean(0).repeat(width)
