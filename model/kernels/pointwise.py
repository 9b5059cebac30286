"""Products over channels: 1x1x1 convolutions, and transposed ones whose kernel is their stride."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from model.kernels import backend
from model.kernels.layouts import cast, laid_out
from model.kernels.lazy import Lazy, Map, lazy
from model.kernels.norm import realise


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return F.linear(x, cast(weight, x), None if bias is None else cast(bias, x))


def pointwise(inputs: Sequence[Map], weight: Tensor, bias: Tensor | None = None) -> Lazy:
    """The inputs, of equal widths and side by side, times weight [N, inputs * K]."""
    maps = [lazy(x) for x in inputs]
    first = maps[0].raw
    if backend.infers_on_triton(first):
        from model.kernels import pointwise_triton

        if pointwise_triton.accepts(maps, len(weight)):
            matrices = laid_out(_by_input, weight, len(maps), first.dtype)
            return pointwise_triton.pointwise(maps, matrices, bias)
    joined = torch.cat([realise(x) for x in maps], -1) if maps[1:] else realise(maps[0])
    return Lazy(linear(joined, weight, bias))


def upsample(x: Map, weight: Tensor) -> Lazy:
    """Gives each voxel kz * ky * kx children; weight is [K, N, kz, ky, kx]."""
    x = lazy(x)
    channels, kz, ky, kx = weight.shape[1:]
    children = laid_out(_by_child, weight, x.raw.dtype)
    if backend.infers_on_triton(x.raw):
        from model.kernels import pointwise_triton

        if pointwise_triton.accepts([x], channels, len(children)):
            return pointwise_triton.pointwise([x], children, up=(kz, ky, kx))
    b, d, h, w, _ = x.raw.shape
    y = (realise(x) @ children.transpose(0, 1).flatten(1)).view(b, d, h, w, kz, ky, -1)
    y = y.permute(0, 1, 4, 2, 5, 3, 6)
    return Lazy(y.reshape(b, d * kz, h * ky, w * kx, channels).contiguous())


def _by_input(weight: Tensor, inputs: int, dtype: torch.dtype) -> Tensor:
    return weight.to(dtype).T.unflatten(0, (inputs, -1)).contiguous()


def _by_child(weight: Tensor, dtype: torch.dtype) -> Tensor:
    return weight.to(dtype).flatten(2).permute(2, 0, 1).contiguous()
