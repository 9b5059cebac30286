"""Dense convolutions, zero-padded so that only a stride changes the size."""

import torch.nn.functional as F
from torch import Tensor

from model.kernels import backend
from model.kernels.layouts import cast, dense, laid_out, taps
from model.kernels.lazy import Lazy, Map, Triple, channels_first, channels_last, lazy, same_padding
from model.kernels.norm import realise


def convolve(
    x: Map,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Triple = (1, 1, 1),
    dilation: int = 1,
) -> Lazy:
    """weight is [N, K, kz, ky, kx]."""
    x = lazy(x)
    if backend.infers_on_triton(x.raw) and bias is None and max(*stride, dilation) == 1:
        from model.kernels import conv3_triton, stem_triton

        if stem_triton.accepts(x, weight):
            return stem_triton.stem(realise(x), laid_out(taps, weight, x.raw.dtype))
        if conv3_triton.accepts(x, weight):
            return Lazy(conv3_triton.conv3(x, laid_out(taps, weight, x.raw.dtype)))
    padding = same_padding(weight.shape[2:], dilation)
    weight = laid_out(dense, weight, x.raw.dtype)
    bias = None if bias is None else cast(bias, x.raw)
    y = F.conv3d(channels_first(realise(x)), weight, bias, stride, padding, dilation)
    return Lazy(channels_last(y))
