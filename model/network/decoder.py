"""The two kinds of up-block. Each doubles the resolution and joins a skip of its own width."""

import torch
from torch import Tensor, nn

from model.kernels.norm.norm import add, materialise
from model.network.config import Triple
from model.network.layers import Conv, Pointwise, Unit, Up
from model.network.residual import Refine, ResidualBlock


class GatedUpBlock(nn.Module):
    """An attention gate strengthens the skip where the coarser map agrees with it."""

    def __init__(self, inputs: int, width: int, factor: Triple) -> None:
        super().__init__()
        hidden = max(width // 2, 16)
        self.up = Unit(Up(inputs, width, factor), "relu", affine=True)
        self.gate_up = Unit(Pointwise(width, hidden), "none", affine=True)
        self.gate_skip = Unit(Pointwise(width, hidden), "none", affine=True)
        self.attention = Pointwise(hidden, 1, bias=True)
        self.gamma = nn.Parameter(torch.zeros(1))
        self.fuse = Unit(Pointwise(2 * width, width), "relu", affine=True)
        self.smooth = Unit(Conv(width, width), "relu", affine=True)
        self.refine = Refine(width)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        x = materialise(self.up(x))
        attention = materialise(self.attention(add(self.gate_up(x), self.gate_skip(skip), "relu")))
        skip = skip * (1 + self.gamma * attention.sigmoid()).to(skip.dtype)
        return self.refine(self.smooth(self.fuse(x, skip)))


class UnetrUpBlock(nn.Module):
    def __init__(self, inputs: int, width: int, factor: Triple) -> None:
        super().__init__()
        self.up = Up(inputs, width, factor)
        self.block = ResidualBlock(2 * width, width)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.block(torch.cat([materialise(self.up(x)), skip], -1))
