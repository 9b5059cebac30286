"""Feature maps whose normalisation is still to be applied. All maps are [B, D, H, W, C].

Instance norm is never a pass of its own. A producer leaves its raw output and per-channel sums; the
consumer scales, shifts and activates while it loads.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

Activation = Literal["none", "relu", "leaky", "gelu"]
Affine = tuple[Tensor, Tensor]  # a gain and a bias for each channel
Triple = tuple[int, int, int]
EPSILON = 1e-5


class FeatureMap(NamedTuple):
    """Stands for act(raw * norm[:, 0] + norm[:, 1])."""

    raw: Tensor
    norm: Tensor | None = None  # fp32 [B, 2, C]
    act: Activation = "none"
    sums: Tensor | None = None  # fp32 [B, parts, 2, C]: of raw and its square, if already known
    positive_scale: bool = False  # every scale is positive

    @property
    def pending(self) -> bool:
        return self.norm is not None or self.act != "none"

    @property
    def voxels(self) -> int:
        return self.raw.shape[1:4].numel()

    @property
    def channels(self) -> int:
        return self.raw.shape[-1]

    def value(self) -> Tensor:
        """What it stands for, in plain torch."""
        if self.norm is None:
            return activate(self.raw, self.act)
        scale, shift = self.norm[:, :, None, None, None].unbind(1)
        return activate(torch.addcmul(shift, self.raw, scale), self.act, True).to(self.raw.dtype)


Map = Tensor | FeatureMap


def as_feature_map(x: Map) -> FeatureMap:
    return x if isinstance(x, FeatureMap) else FeatureMap(x)


def activate(x: Tensor, act: Activation, inplace: bool = False) -> Tensor:
    match act:
        case "relu":
            return F.relu(x, inplace)
        case "leaky":
            return F.leaky_relu(x, 0.01, inplace)
        case "gelu":
            return F.gelu(x)
    return x


def plane_sums(x: Tensor) -> Tensor:
    """Sums of x and its square, one part for each plane."""
    planes = x.flatten(2, 3).float()
    return torch.stack([planes.sum(2), planes.square().sum(2)], 2)


def channels_first(x: Tensor) -> Tensor:
    """The NCDHW view that torch's layers take; its memory stays channels-last."""
    return x.permute(0, 4, 1, 2, 3)


def channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 4, 1).contiguous()


def same_padding(kernel: Sequence[int], dilation: int) -> list[int]:
    return [dilation * (size // 2) for size in kernel]
