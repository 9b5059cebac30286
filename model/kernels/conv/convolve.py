"""Dense convolutions, zero-padded so that only a stride changes the size."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.backends import mkldnn

from model.kernels import backend
from model.kernels.conv import winograd
from model.kernels.feature_map import (
    FeatureMap,
    Map,
    Triple,
    as_feature_map,
    channels_first,
    channels_last,
    same_padding,
)
from model.kernels.norm.norm import materialise
from model.kernels.packed_weights import cast, dense, packed, taps
from model.kernels.slabs import by_slabs


def convolve(
    x: Map,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Triple = (1, 1, 1),
    dilation: int = 1,
) -> FeatureMap:
    """weight is [N, K, kz, ky, kx]."""
    x = as_feature_map(x)
    if backend.infers_on_triton(x.raw) and bias is None and max(*stride, dilation) == 1:
        from model.kernels.conv import conv3_triton, stem_triton

        if stem_triton.accepts(x, weight):
            return stem_triton.stem(materialise(x), packed(taps, weight, x.raw.dtype))
        if conv3_triton.accepts(x, weight):
            return FeatureMap(conv3_triton.conv3(x, packed(taps, weight, x.raw.dtype)))
    if torch.is_grad_enabled() and needs_fp32_gradient(x.raw, weight.shape[2:], dilation):
        wide = library_convolve(FeatureMap(materialise(x).float()), weight, bias, stride, dilation)
        return FeatureMap(wide.raw.bfloat16())
    bias = None if bias is None else cast(bias, x.raw)
    return library_convolve(x, packed(dense, weight, x.raw.dtype), bias, stride, dilation)


def library_convolve(
    x: FeatureMap, weight: Tensor, bias: Tensor | None, stride: Triple, dilation: int
) -> FeatureMap:
    """The weight is already in x's precision. Its shape tells how many groups there are."""
    halo, *in_plane = same_padding(weight.shape[2:], dilation)
    groups = x.channels // weight.shape[1]
    # Left to choose, torch takes a thin slab for a small job and gives it a far slower kernel.
    on_onednn = x.raw.is_cpu and x.raw.dtype == torch.float32 and mkldnn.is_available()
    conv3d: Callable[..., Tensor] = torch.mkldnn_convolution if on_onednn else F.conv3d
    simple = bias is None and max(*stride, dilation) == 1 and not torch.is_grad_enabled()

    def compute(value: Tensor, padding: int = 0) -> Tensor:
        if on_onednn and simple and not padding and winograd.accepts(value, weight):
            return winograd.convolve(value, weight)
        options = {"stride": stride, "padding": (padding, *in_plane), "dilation": (dilation,) * 3}
        return channels_last(conv3d(channels_first(value), weight, bias, groups=groups, **options))

    return by_slabs(compute, [x], max(x.channels, len(weight)), halo, stride[0])


def needs_fp32_gradient(x: Tensor, kernel: Sequence[int], dilation: int) -> bool:
    """oneDNN's bf16 weight gradient is garbage for a map smaller than the kernel (torch 2.13)."""
    small = any(side <= dilation * (k - 1) for side, k in zip(x.shape[1:4], kernel, strict=True))
    return small and x.is_cpu and x.dtype == torch.bfloat16
