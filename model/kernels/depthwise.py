"""Convolutions of each channel by itself."""

import torch
import torch.nn.functional as F
from torch import Tensor

from model.kernels import backend
from model.kernels.layouts import dense, laid_out, taps
from model.kernels.lazy import Lazy, Map, channels_first, channels_last
from model.kernels.norm import realise


def depthwise(x: Map, weight: Tensor, dilation: int = 1) -> Lazy:
    """weight is [C, 1, kz, ky, kx]."""
    x = realise(x)
    if backend.on_triton(x):
        from model.kernels import depthwise_triton

        if depthwise_triton.accepts(x, weight):
            dtype = torch.float32 if torch.is_grad_enabled() else x.dtype
            return Lazy(
                depthwise_triton.Depthwise.apply(x, laid_out(taps, weight, dtype), dilation)
            )
    padding = [dilation * (side // 2) for side in weight.shape[2:]]
    weight = laid_out(dense, weight, x.dtype)
    y = F.conv3d(channels_first(x), weight, None, 1, padding, dilation, groups=len(weight))
    return Lazy(channels_last(y))
