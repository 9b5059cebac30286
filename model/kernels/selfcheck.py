"""Tries the fast paths against plain fp32 torch before they are trusted."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from model.kernels.backend import FAST_PATHS, FastPath, allowing

log = logging.getLogger(__name__)

# fp16 costs about 0.01, and a mistake inside a block 0.2 or more.
TOLERANCE = 0.05


class Mode(NamedTuple):
    dtype: torch.dtype
    paths: frozenset[FastPath] = frozenset()

    def __str__(self) -> str:
        return f"{self.dtype} allowing {', '.join(sorted(self.paths)) or 'plain torch only'}"


PLAIN = Mode(torch.float32)
_FASTEST_FIRST = (
    Mode(torch.float16, FAST_PATHS),
    Mode(torch.float16, frozenset({"triton"})),
    Mode(torch.float16),
)


def relative_error(got: Tensor, want: Tensor) -> float:
    """RMS error over the reference's RMS."""
    return ((got.double() - want.double()).norm() / want.double().norm()).item()


def fastest_verified_mode(run: Callable[[torch.dtype], Tensor]) -> Mode:
    """The first mode in which `run` neither fails nor differs from plain fp32."""
    with allowing(PLAIN.paths):
        want = run(PLAIN.dtype)
    for mode in _FASTEST_FIRST:
        try:
            with allowing(mode.paths):
                error = relative_error(run(mode.dtype), want)
        except torch.OutOfMemoryError:
            raise
        except Exception as failure:
            log.warning("Dropped %s, which failed: %r", mode, failure)
            continue
        if error < TOLERANCE:
            return mode
        log.warning("Dropped %s, which differs from fp32 by %.3g", mode, error)
    return PLAIN
