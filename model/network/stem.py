"""The progressive compacting stem."""

from torch import Tensor, nn

from model.kernels.norm.norm import add, materialise
from model.network.config import NetworkConfig
from model.network.layers import Conv, Depthwise, Unit


class Stem(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width, (first_stride, second_stride) = config.widths[0], config.stem_strides
        self.conv1 = Unit(Conv(config.in_channels, width, config.stem_kernel), "relu")
        self.conv2 = Unit(Conv(width, width), "relu")
        self.down1 = Unit(Conv(width, width, stride=first_stride), "relu")
        self.refine = Unit(Depthwise(width, config.stem_refine_kernel), "gelu")
        self.down2 = Unit(Conv(width, width, stride=second_stride), "relu")

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Full-resolution features for the head, and compact ones for the encoder."""
        shallow = materialise(self.conv2(self.conv1(image)))
        x = materialise(self.down1(shallow))
        return shallow, materialise(self.down2(add(x, self.refine(x))))
