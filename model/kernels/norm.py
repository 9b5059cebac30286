"""Instance norm, activations and sums of feature maps."""

import torch
import torch.nn.functional as F
from torch import Tensor

from model.kernels import backend
from model.kernels.lazy import EPSILON, Activation, Affine, Lazy, Map, activate, lazy
from model.kernels.norm_backward import norm_act


def normalise(x: Map, act: Activation = "none", affine: Affine | None = None) -> Lazy:
    """act(instance_norm(x) * gain + bias), left for the consumer to apply where that is faster."""
    x = lazy(x)
    if torch.is_grad_enabled():
        return Lazy(norm_act(realise(x), act, affine))
    if backend.on_triton(x.raw):
        from model.kernels import norm_triton

        return norm_triton.normalise(x, act, affine)
    x = Lazy(realise(x)) if x.pending else x
    norm = fold(sums_of(x.raw) if x.sums is None else x.sums, x.voxels, affine)
    return Lazy(x.raw, norm, act)


def realise(x: Map) -> Tensor:
    x = lazy(x)
    if not x.pending:
        return x.raw
    if backend.infers_on_triton(x.raw):
        from model.kernels import norm_triton

        return norm_triton.realise(x)
    if x.norm is None:
        return activate(x.raw, x.act)
    scale, shift = x.norm[:, :, None, None, None].unbind(1)
    return activate(torch.addcmul(shift, x.raw, scale), x.act).to(x.raw.dtype)


def add(x: Map, y: Map, act: Activation = "none") -> Tensor:
    """act(x + y)."""
    if backend.infers_on_triton(lazy(x).raw):
        from model.kernels import norm_triton

        return norm_triton.realise(lazy(x), plus=lazy(y), act=act)
    return activate(realise(x) + realise(y), act)


def mean(x: Tensor) -> Tensor:
    """The average over space: fp32 [B, C]."""
    if backend.infers_on_triton(x):
        from model.kernels import norm_triton

        return norm_triton.sums_of(Lazy(x))[:, :, 0].sum(1) / lazy(x).voxels
    return x.mean((1, 2, 3), dtype=torch.float32)


def scaled(x: Tensor, factor: Tensor) -> Lazy:
    """x times a fp32 factor [B, C], which rides as a norm without a shift."""
    return Lazy(x, F.pad(factor[:, None], (0, 0, 0, 1)))


def sums_of(x: Tensor) -> Tensor:
    """Sums of x and its square, one part for each plane."""
    planes = x.flatten(2, 3).float()
    return torch.stack([planes.sum(2), planes.square().sum(2)], 2)


def fold(sums: Tensor, count: int, affine: Affine | None) -> Tensor:
    """Partial sums to instance norm's scale and shift."""
    average, square = (sums.sum(1, dtype=torch.float64) / count).unbind(1)
    gain, bias = affine or (1.0, 0.0)
    scale = gain * torch.rsqrt((square - average * average).clamp(min=0) + EPSILON)
    return torch.stack([scale, bias - average * scale], 1).float()
