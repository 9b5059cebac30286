"""One of the encoder's four stages, and what it hands to the decoder."""

from math import prod

from torch import Tensor, nn

from model.kernels.feature_map import FeatureMap
from model.kernels.norm.norm import materialise, normalise
from model.network.config import NetworkConfig, Triple
from model.network.layers import Pointwise, Unit
from model.network.local import local_block
from model.network.residual import ResidualBlock
from model.network.toom import TriOrientedMamba

BLOCKS = 2  # of each kind that a stage has


class PatchMerging(nn.Module):
    """Folds each cell of voxels into channels, the source channel varying slowest."""

    def __init__(self, inputs: int, outputs: int, cell: Triple) -> None:
        super().__init__()
        self.cell = cell
        self.reduce = Unit(Pointwise(prod(cell) * inputs, outputs), "gelu", affine=True)

    def forward(self, x: Tensor) -> Tensor:
        (b, d, h, w, c), (p, q, r) = x.shape, self.cell
        cells = x.view(b, d // p, p, h // q, q, w // r, r, c).permute(0, 1, 3, 5, 7, 2, 4, 6)
        return materialise(self.reduce(cells.flatten(4).contiguous()))


class Skip(nn.Module):
    """A stage's output for the decoder, at twice its width. The next stage does not see it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.expand = Pointwise(width, 2 * width, bias=True)
        self.reduce = Pointwise(2 * width, width, bias=True)
        self.block = ResidualBlock(width, 2 * width)

    def forward(self, x: Tensor) -> Tensor:
        hidden = FeatureMap(materialise(self.expand(normalise(x))), act="gelu")
        return self.block(materialise(self.reduce(hidden)))


class Stage(nn.Module):
    def __init__(self, config: NetworkConfig, index: int) -> None:
        super().__init__()
        width, kind, scan = config.widths[index], config.local_blocks[index], config.scans[index]
        self.merge: nn.Module = nn.Identity()
        if index:
            self.merge = PatchMerging(config.widths[index - 1], width, config.merges[index - 1])
        self.local = nn.Sequential(
            *(local_block(kind, width, index == 0) for _ in range(BLOCKS) if kind != "none")
        )
        self.scans = nn.Sequential(
            *(TriOrientedMamba(width, scan, config.fusion) for _ in range(BLOCKS) if scan != "none")
        )
        self.skip = Skip(width)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The next stage's input, and the skip."""
        x = self.scans(self.local(self.merge(x)))
        return x, self.skip(x)
