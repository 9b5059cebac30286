"""Networks of one design whose probabilities are averaged."""

from collections.abc import Mapping, Sequence
from typing import TypeVar, cast

from torch import Tensor, nn

from model.network.bisegmamba import BiSegMamba
from model.network.config import NetworkConfig

T = TypeVar("T")

_LEAST_PROBABILITY = 1e-30  # so that its logarithm is finite


class Ensemble(BiSegMamba):
    """For inference. It is its own first member, so it serves wherever a network does."""

    def __init__(self, config: NetworkConfig, members: int) -> None:
        super().__init__(config)
        self.others = nn.ModuleList(BiSegMamba(config) for _ in range(members - 1))

    def forward(self, image: Tensor, deep_supervision: bool = False) -> Tensor:
        """The logarithms of the mean probabilities. Only one member's features exist at a time."""
        each = (cast(Tensor, member(image)) for member in (super().forward, *self.others))
        total = _probabilities(next(each))
        for logits in each:
            total += _probabilities(logits)
        mean = total.div_(len(self.others) + 1).clamp_(min=_LEAST_PROBABILITY)
        return mean.log_().to(image.dtype)


def ensemble_state(members: Sequence[Mapping[str, T]]) -> dict[str, T]:
    """The members' weights, under an `Ensemble`'s keys."""
    first, *others = members
    rest = {f"others.{at}.{key}": v for at, state in enumerate(others) for key, v in state.items()}
    return {**first, **rest}


def _probabilities(logits: Tensor) -> Tensor:
    # A CPU's softmax is many times slower along a short last axis than across whole volumes.
    return logits.float().contiguous().softmax(1)
