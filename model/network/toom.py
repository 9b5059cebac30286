"""Bidirectional tri-oriented Mamba (Bi-ToOM), and the adaptive fusion of its three views."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.kernels.packed_weights import cast
from model.network.config import Direction, Fusion
from model.network.layers import Linear, Pointwise, Unit
from model.network.mamba import Mamba
from model.network.residual import ExcitedSum

VIEWS = ((0, 1, 2), (1, 0, 2), (2, 1, 0))  # each view's axes, slowest first


@cache
@torch.inference_mode(False)
def _orders(size: torch.Size, both_ways: bool, device: torch.device) -> Tensor:
    index = torch.arange(size.numel(), dtype=torch.int32, device=device).view(size)
    ahead = torch.stack([index.permute(axes).flatten() for axes in VIEWS])
    return torch.cat([ahead, ahead.flip(1)]) if both_ways else ahead


class DirectionalFusion(nn.Module):
    """ADF: weighs the views for each sample, by channel or as wholes, then mixes them."""

    def __init__(self, width: int, by_channel: bool) -> None:
        super().__init__()
        hidden = max(width // 4, 8)
        self.summarise = Linear(3 * width, hidden)
        self.score = Linear(hidden, 3 * width if by_channel else 3)
        self.mix = Unit(Pointwise(3 * width, width), "gelu")
        self.sum = ExcitedSum(width)

    def forward(self, x: Tensor, views: Tensor) -> Tensor:
        """views is [B, 3, T, C]."""
        scores = self.score(F.gelu(self.summarise(views.mean(2).flatten(1))))
        weighed = views * scores.view(len(x), 3, 1, -1).softmax(1)
        return self.sum(x, self.mix(weighed.transpose(1, 2).reshape(*x.shape[:4], -1)))


class TriOrientedMamba(nn.Module):
    """One Mamba reads the volume along three views, and each of them backwards too."""

    def __init__(self, width: int, direction: Direction, fusion: Fusion) -> None:
        super().__init__()
        self.direction = direction
        self.norm = nn.LayerNorm(width)
        self.mamba = Mamba(width)
        if direction == "learned":
            self.direction_logits = nn.Parameter(torch.zeros(3, 2, width))
        self.fusion = None if fusion == "sum" else DirectionalFusion(width, fusion == "channel")

    def forward(self, x: Tensor) -> Tensor:
        gain, bias = cast(self.norm.weight, x), cast(self.norm.bias, x)
        tokens = F.layer_norm(x.flatten(1, 3), x.shape[-1:], gain, bias)
        views = self.mamba(tokens, _orders(x.shape[1:4], self.direction != "forward", x.device))
        if self.direction != "forward":
            ahead, back = views.chunk(2, 1)
            views = torch.lerp(back, ahead, self._share_ahead(x.dtype))
        return x + views.sum(1).view_as(x) if self.fusion is None else self.fusion(x, views)

    def _share_ahead(self, dtype: torch.dtype) -> Tensor | float:
        if self.direction == "mean":
            return 0.5
        return self.direction_logits.softmax(1)[:, :1].to(dtype)
