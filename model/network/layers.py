"""Parameters bound to the operations of `model.kernels`. Maps are [B, D, H, W, C].

Each layer derives from torch's own, for its parameter shapes and initial values.
"""

import torch
from torch import Tensor, nn

from model.kernels.conv.convolve import convolve
from model.kernels.conv.depthwise import depthwise
from model.kernels.conv.pointwise import linear, pointwise, upsample
from model.kernels.feature_map import Activation, FeatureMap, Map
from model.kernels.norm.norm import mean, normalise
from model.network.config import Triple


class Conv(nn.Conv3d):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int | Triple = 3,
        stride: Triple = (1, 1, 1),
        dilation: int = 1,
        bias: bool = False,
    ) -> None:
        super().__init__(inputs, outputs, kernel, stride, dilation=dilation, bias=bias)

    def forward(self, x: Map) -> FeatureMap:  # type: ignore[override]
        z, y, w = self.stride
        return convolve(x, self.weight, self.bias, (z, y, w), self.dilation[0])


class Depthwise(nn.Conv3d):
    def __init__(self, width: int, kernel: int | Triple = 3, dilation: int = 1) -> None:
        super().__init__(width, width, kernel, dilation=dilation, groups=width, bias=False)

    def forward(self, x: Map) -> FeatureMap:  # type: ignore[override]
        return depthwise(x, self.weight, self.dilation[0])


class Up(nn.ConvTranspose3d):
    def __init__(self, inputs: int, outputs: int, factor: Triple) -> None:
        super().__init__(inputs, outputs, factor, factor, bias=False)

    def forward(self, x: Map) -> FeatureMap:  # type: ignore[override]
        return upsample(x, self.weight)


class Pointwise(nn.Linear):
    """A 1x1x1 convolution of one map, or of several as if they were concatenated."""

    def __init__(self, inputs: int, outputs: int, bias: bool = False) -> None:
        super().__init__(inputs, outputs, bias)

    def forward(self, *maps: Map) -> FeatureMap:  # type: ignore[override]
        return pointwise(maps, self.weight, self.bias)


class Linear(nn.Linear):
    """Computes in its input's precision."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Norm(nn.Module):
    """Instance norm and an activation; with `width`, a learned gain and bias between them."""

    def __init__(self, act: Activation, width: int | None = None) -> None:
        super().__init__()
        self.act = act
        self.affine = width is not None
        if width is not None:
            self.weight = nn.Parameter(torch.ones(width))
            self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Map) -> FeatureMap:
        return normalise(x, self.act, (self.weight, self.bias) if self.affine else None)


class Unit(nn.Module):
    """A convolution of any kind, instance norm and an activation."""

    def __init__(
        self, conv: Conv | Depthwise | Up | Pointwise, act: Activation, affine: bool = False
    ) -> None:
        super().__init__()
        width = conv.out_features if isinstance(conv, Pointwise) else conv.out_channels
        self.conv = conv
        self.norm = Norm(act, width if affine else None)

    def forward(self, *maps: Map) -> FeatureMap:
        return self.norm(self.conv(*maps))


class Excitation(nn.Module):
    """Squeeze-and-excitation's factor for each sample and channel: fp32 [B, C]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze = Linear(width, width // 8)
        self.expand = Linear(width // 8, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.expand(self.squeeze(mean(x).to(x.dtype)).relu()).float().sigmoid()
