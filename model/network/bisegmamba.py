"""The whole network, as in the paper's overview figure."""

from typing import Self

from torch import Tensor, nn

from model.kernels.feature_map import channels_first, channels_last
from model.kernels.norm.norm import materialise
from model.kernels.packed_weights import forget
from model.network.config import NetworkConfig
from model.network.decoder import GatedUpBlock, UnetrUpBlock
from model.network.encoder import Stage
from model.network.head import Head
from model.network.layers import Pointwise
from model.network.stem import Stem


class BiSegMamba(nn.Module):
    """Parameters stay fp32; the input's dtype sets the precision of the pass."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        skips = [2 * width for width in config.widths]
        up_block = GatedUpBlock if config.up_block == "gated" else UnetrUpBlock
        self.stem = Stem(config)
        self.stages = nn.ModuleList(Stage(config, index) for index in range(4))
        self.decoder = nn.ModuleList(  # coarsest first
            up_block(skips[index + 1], skips[index], config.merges[index]) for index in (2, 1, 0)
        )
        self.head = Head(config)
        self.classify = Pointwise(config.widths[0], config.classes, bias=True)
        if config.auxiliary_heads:
            self.classify_finer = Pointwise(skips[0], config.classes, bias=True)
            self.classify_coarser = Pointwise(skips[1], config.classes, bias=True)

    def forward(self, image: Tensor, deep_supervision: bool = False) -> Tensor | tuple[Tensor, ...]:
        """NCDHW to logits; with `deep_supervision`, also those of the last two up-blocks."""
        self._check(image.shape[1:])
        shallow, x = self.stem(channels_last(image))
        skips = []
        for stage in self.stages:
            x, skip = stage(x)
            skips.append(skip)
        x = skips.pop()
        for block in self.decoder:
            coarser, x = x, block(x, skips.pop())
        logits = channels_first(materialise(self.classify(self.head(x, shallow))))
        if not deep_supervision:
            return logits
        auxiliary = self.classify_finer(x), self.classify_coarser(coarser)
        return logits, *(channels_first(materialise(output)) for output in auxiliary)

    def train(self, mode: bool = True) -> Self:
        if mode != self.training:  # a graphed optimiser step changes weights unnoticed
            for parameter in self.parameters():
                forget(parameter)
        return super().train(mode)

    def _check(self, shape: tuple[int, ...]) -> None:
        (channels, *size), divisor = shape, self.config.divisor
        if channels != self.config.in_channels or len(size) != 3:
            raise ValueError(f"Expected [N, {self.config.in_channels}, D, H, W], not [N, *{shape}]")
        if (
            any(length % by for length, by in zip(size, divisor, strict=True))
            or (*size,) == divisor
        ):
            raise ValueError(f"Sides {size} must be multiples of {divisor}, and not all equal it")
