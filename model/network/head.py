"""The reconstruction head: back to full resolution, joined with the stem's shallow features."""

import torch
from torch import Tensor, nn

from model.kernels.conv.pointwise import pointwise
from model.kernels.feature_map import FeatureMap
from model.kernels.packed_weights import packed
from model.network.config import NetworkConfig
from model.network.layers import Conv, Pointwise, Unit, Up
from model.network.residual import Refine


def _fuse_through_refine(fuse: Tensor, refine: Tensor) -> Tensor:
    """fuse([x + refine(spatial), shallow]) as one matrix over [x, spatial, shallow]."""
    ours, shallow = fuse.chunk(2, 1)
    return torch.cat([ours, ours @ refine, shallow], 1)


class Head(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        # The factors repeat the stem's strides in the same order, not mirrored.
        width, (first_factor, second_factor) = config.widths[0], config.stem_strides
        self.up1 = Unit(Up(2 * width, width, first_factor), "relu")
        self.refine1 = Refine(width)
        self.up2 = Unit(Up(width, width, second_factor), "relu")
        self.refine2 = Refine(width)
        self.fuse = Unit(Pointwise(2 * width, width), "relu")
        self.smooth = Unit(Conv(width, width), "relu")

    def forward(self, x: Tensor, shallow: Tensor) -> FeatureMap:
        return self.smooth(self._join(self.up2(self.refine1(self.up1(x))), shallow))

    def _join(self, x: FeatureMap, shallow: Tensor) -> FeatureMap:
        """Two products in a row are one, which spares two full-resolution maps."""
        weights = self.fuse.conv.weight, self.refine2.pointwise.weight
        matrix = packed(_fuse_through_refine, *weights)
        return self.fuse.norm(pointwise([x, self.refine2.spatial(x), shallow], matrix))
