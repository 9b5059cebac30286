"""Products over channels: 1x1x1 convolutions, and transposed ones whose kernel is their stride."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from model.kernels import backend
from model.kernels.feature_map import FeatureMap, Map, as_feature_map
from model.kernels.packed_weights import cast, packed
from model.kernels.slabs import by_slabs


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return F.linear(x, cast(weight, x), None if bias is None else cast(bias, x))


def pointwise(inputs: Sequence[Map], weight: Tensor, bias: Tensor | None = None) -> FeatureMap:
    """The inputs, of equal widths and side by side, times weight [N, inputs * K]."""
    maps = [as_feature_map(x) for x in inputs]
    first = maps[0].raw
    if backend.infers_on_triton(first):
        from model.kernels.conv import pointwise_triton

        if pointwise_triton.accepts(maps, len(weight)):
            matrices = packed(_by_input, weight, len(maps), first.dtype)
            return pointwise_triton.pointwise(maps, matrices, bias)

    def compute(*values: Tensor) -> Tensor:
        return linear(torch.cat(values, -1) if values[1:] else values[0], weight, bias)

    return by_slabs(compute, maps, max(weight.shape))


def upsample(x: Map, weight: Tensor) -> FeatureMap:
    """Gives each voxel kz * ky * kx children; weight is [K, N, kz, ky, kx]."""
    x = as_feature_map(x)
    channels, kz, ky, kx = weight.shape[1:]
    if backend.infers_on_triton(x.raw):
        from model.kernels.conv import pointwise_triton

        if pointwise_triton.accepts([x], channels, kz * ky * kx):
            children = packed(_by_child, weight, x.raw.dtype)
            return pointwise_triton.pointwise([x], children, up=(kz, ky, kx))
    matrix = packed(_children_side_by_side, weight, x.raw.dtype)

    def compute(value: Tensor) -> Tensor:
        b, d, h, w, _ = value.shape
        y = (value.flatten(0, 3) @ matrix).view(b, d, h, w, kz, ky, -1).permute(0, 1, 4, 2, 5, 3, 6)
        return y.reshape(b, d * kz, h * ky, w * kx, channels).contiguous()

    return by_slabs(compute, [x], max(matrix.shape))


def _by_input(weight: Tensor, inputs: int, dtype: torch.dtype) -> Tensor:
    return weight.to(dtype).T.unflatten(0, (inputs, -1)).contiguous()


def _by_child(weight: Tensor, dtype: torch.dtype) -> Tensor:
    return weight.to(dtype).flatten(2).permute(2, 0, 1).contiguous()


def _children_side_by_side(weight: Tensor, dtype: torch.dtype) -> Tensor:
    return weight.to(dtype).movedim(1, -1).flatten(1)
