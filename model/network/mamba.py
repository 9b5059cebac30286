"""The Mamba-1 layer (Gu and Dao, 2023), with its published defaults and initial values."""

import math

import torch
from torch import Tensor, nn

from model.kernels.selective_scan.scan import CONV_WIDTH, STATES, ScanWeights, selective_scan
from model.network.layers import Linear


class Mamba(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inner, rank = 2 * width, math.ceil(width / 16)
        self.in_proj = Linear(width, 2 * inner, bias=False)
        self.conv1d = nn.Conv1d(inner, inner, CONV_WIDTH, groups=inner)
        self.x_proj = nn.Linear(inner, rank + 2 * STATES, bias=False)
        self.dt_proj = nn.Linear(rank, inner)
        self.A_log = nn.Parameter(torch.arange(1.0, STATES + 1).log().repeat(inner, 1))
        self.D = nn.Parameter(torch.ones(inner))
        self.out_proj = Linear(inner, width, bias=False)
        step = torch.empty(inner).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.dt_proj.bias = nn.Parameter(step.expm1().log())  # softplus undoes this

    def forward(self, tokens: Tensor, order: Tensor) -> Tensor:
        """Reads tokens [B, T, C] in each order [ways, T]; gives [B, ways, T, C] in their own."""
        assert self.conv1d.bias is not None
        weights = ScanWeights(
            self.conv1d.weight,
            self.conv1d.bias,
            self.x_proj.weight,
            self.dt_proj.weight,
            self.dt_proj.bias,
            self.A_log,
            self.D,
        )
        # The projections act on single tokens, so all orders share the first one.
        return self.out_proj(selective_scan(self.in_proj(tokens), order, weights))
