"""Blocks that mix neighbouring voxels and keep the width."""

from functools import partial, reduce

from torch import Tensor, nn

from model.kernels.norm.norm import add, materialise, scaled
from model.network.config import LocalBlock
from model.network.layers import Conv, Depthwise, Excitation, Norm, Pointwise, Unit
from model.network.residual import ExcitedSum


def _context(width: int, in_plane: bool) -> list[Depthwise]:
    wide = [Depthwise(width, 5), Depthwise(width, 3, dilation=2)]
    return [*wide, Depthwise(width, (1, 5, 5))] if in_plane else wide


class Mixer(nn.Module):
    """The multi-scale spatial mixer (MSSM)."""

    def __init__(self, width: int, in_plane: bool) -> None:
        super().__init__()
        scales = [Depthwise(width, 3), *_context(width, in_plane)]
        self.branches = nn.ModuleList(Unit(scale, "gelu") for scale in scales)
        self.refine = Unit(Depthwise(width), "gelu")
        self.sum = ExcitedSum(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.sum(x, self.refine(reduce(add, (branch(x) for branch in self.branches))))


class Hybrid(nn.Module):
    """Dense convolutions beside depthwise context. The AMOS network has it; the paper does not."""

    def __init__(self, width: int, in_plane: bool) -> None:
        super().__init__()
        self.near = nn.Sequential(*(Unit(Conv(width, width), "gelu", True) for _ in range(2)))
        self.context = nn.ModuleList(_context(width, in_plane))
        self.norm = Norm("gelu", width)
        self.fuse = Unit(Pointwise(2 * width, width), "gelu", affine=True)
        self.sum = ExcitedSum(width)

    def forward(self, x: Tensor) -> Tensor:
        context = self.norm(reduce(add, (scale(x) for scale in self.context)))
        return self.sum(x, self.fuse(self.near(x), context))


class LargeKernel(nn.Module):
    """The paper's "GSC". Its norms cancel its biases, which are kept as published."""

    def __init__(self, width: int) -> None:
        super().__init__()
        conv = partial(Conv, width, width, bias=True)
        deep, short = (conv(5), conv(3), conv(3, dilation=2)), (conv(3), conv(1))
        self.deep = nn.Sequential(*(Unit(layer, "relu") for layer in deep))
        self.short = nn.Sequential(*(Unit(layer, "relu") for layer in short))
        self.excitation = Excitation(width)

    def forward(self, x: Tensor) -> Tensor:
        total = add(add(self.deep(x), self.short(x)), x)
        return materialise(scaled(total, self.excitation(total)))


def local_block(kind: LocalBlock, width: int, in_plane: bool) -> nn.Module:
    if kind == "large_kernel":
        return LargeKernel(width)
    return {"mixer": Mixer, "hybrid": Hybrid}[kind](width, in_plane)
