"""The three residual forms that the blocks share."""

import torch
from torch import Tensor, nn

from model.kernels.feature_map import FeatureMap, Map
from model.kernels.norm.norm import add, materialise, normalise, scaled
from model.network.layers import Conv, Depthwise, Excitation, Pointwise, Unit


class ExcitedSum(nn.Module):
    """x + gamma * SE(branch). With gamma near zero, a block starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.excitation = Excitation(width)
        self.gamma = nn.Parameter(torch.full((width,), 1e-6))

    def forward(self, x: Tensor, branch: Map) -> Tensor:
        branch = materialise(branch)
        return add(x, scaled(branch, self.gamma * self.excitation(branch)))


class Refine(nn.Module):
    """x + pointwise(depthwise(gelu(norm(x))))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise = Depthwise(width)
        self.pointwise = Pointwise(width, width)

    def spatial(self, x: Map) -> FeatureMap:
        return self.depthwise(normalise(x, "gelu"))

    def forward(self, x: Map) -> Tensor:
        return add(x, self.pointwise(self.spatial(x)))


class ResidualBlock(nn.Module):
    """UNETR's block: two convolutions beside a projected shortcut."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = Unit(Conv(inputs, outputs), "leaky")
        self.second = Unit(Conv(outputs, outputs), "none")
        self.shortcut = Unit(Pointwise(inputs, outputs), "none")

    def forward(self, x: Tensor) -> Tensor:
        return add(self.second(self.first(x)), self.shortcut(x), "leaky")
