"""Intensity normalisation, in place, one channel [Z, Y, X] at a time."""

import torch
from torch import Tensor

from model.inference.recipe import CtNormalisation, ZScore

SMALLEST_SD = 1e-8


def normalise_(channel: Tensor, scheme: CtNormalisation | ZScore, outside: Tensor | None) -> None:
    """A masked scheme ignores the voxels marked in `outside`, and leaves them zero."""
    ignored = outside if scheme.masked else None
    if isinstance(scheme, CtNormalisation):
        channel.clamp_(scheme.low, scheme.high).sub_(scheme.mean).div_(scheme.sd)
        _zero_(channel, ignored)
        return
    count = channel.numel() - (0 if ignored is None else int(ignored.count_nonzero()))
    count = max(count, 1)
    # Lines are summed in float32 and their sums in float64: exact enough, with no second volume.
    mean = _zero_(channel, ignored).sum(2).double().sum() / count
    _zero_(channel.sub_(mean), ignored)
    variance = torch.linalg.vector_norm(channel, dim=2).double().square().sum() / count
    channel.div_(variance.sqrt().clamp(min=SMALLEST_SD))


def _zero_(channel: Tensor, where: Tensor | None) -> Tensor:
    return channel if where is None else channel.masked_fill_(where, 0)
