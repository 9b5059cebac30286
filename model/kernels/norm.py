"""Instance norm, activations and sums of feature maps."""

import torch
import torch.nn.functional as F
from torch import Tensor

from model.kernels import backend
from model.kernels.lazy import EPSILON, Activation, Affine, Lazy, Map, activate, lazy, plane_sums
from model.kernels.norm_backward import norm_act
from model.kernels.slabs import by_slabs


def normalise(x: Map, act: Activation = "none", affine: Affine | None = None) -> Lazy:
    """act(instance_norm(x) * gain + bias), left for the consumer to apply where that is faster."""
    x = lazy(x)
    if torch.is_grad_enabled():
        return Lazy(norm_act(realise(x), act, affine))
    if backend.on_triton(x.raw):
        from model.kernels import norm_triton

        return norm_triton.normalise(x, act, affine)
    x = _settled(x, summed=True) if x.pending else x
    norm = fold(plane_sums(x.raw) if x.sums is None else x.sums, x.voxels, affine)
    return Lazy(x.raw, norm, act)


def realise(x: Map) -> Tensor:
    x = lazy(x)
    return _settled(x, summed=False).raw if x.pending else x.raw


def add(x: Map, y: Map, act: Activation = "none") -> Tensor:
    """act(x + y)."""
    if backend.infers_on_triton(lazy(x).raw):
        from model.kernels import norm_triton

        return norm_triton.realise(lazy(x), plus=lazy(y), act=act)

    def compute(a: Tensor, b: Tensor) -> Tensor:
        return activate(a + b, act, inplace=True)

    return by_slabs(compute, [lazy(x), lazy(y)], lazy(x).channels, summed=False).raw


def mean(x: Tensor) -> Tensor:
    """The average over space: fp32 [B, C]."""
    if backend.infers_on_triton(x):
        from model.kernels import norm_triton

        return norm_triton.sums_of(Lazy(x))[:, :, 0].sum(1) / lazy(x).voxels
    return x.mean((1, 2, 3), dtype=torch.float32)


def scaled(x: Tensor, factor: Tensor) -> Lazy:
    """x times a fp32 factor [B, C], which rides as a norm without a shift."""
    return Lazy(x, F.pad(factor[:, None], (0, 0, 0, 1)))


def fold(sums: Tensor, count: int, affine: Affine | None) -> Tensor:
    """Partial sums to instance norm's scale and shift."""
    average, square = (sums.sum(1, dtype=torch.float64) / count).unbind(1)
    gain, bias = affine or (1.0, 0.0)
    scale = gain * torch.rsqrt((square - average * average).clamp(min=0) + EPSILON)
    return torch.stack([scale, bias - average * scale], 1).float()


def _settled(x: Lazy, summed: bool) -> Lazy:
    return by_slabs(lambda value: value, [x], x.channels, summed=summed)
