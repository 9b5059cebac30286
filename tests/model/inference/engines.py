"""Window runners whose answers are known."""

from collections.abc import Callable
from dataclasses import dataclass

import torch


@dataclass
class Toy:
    """Runs any function from NCDHW to NCDHW as an engine runs the network."""

    network: Callable
    batch: int = 3
    device: torch.device = torch.device("cpu")  # noqa: RUF009

    def __call__(self, windows):
        assert len(windows) <= self.batch
        assert windows.device.type == self.device.type
        return self.network(windows).movedim(1, -1).contiguous()


def thresholds(windows):
    """Logits for three classes: below 0, from 0 to 1, and above 1."""
    return 8 * torch.cat([-windows, 0 * windows, windows - 1], dim=1)
