"""Reuses the host memory of dead feature maps.

The C allocator returns each large block to the system, and having a new one mapped and zeroed can
take longer than filling it, above all in a virtual machine.
"""

import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod

import torch
from torch import Tensor

Spares = defaultdict[tuple[int, torch.dtype], list[Tensor]]
_spares: ContextVar[Spares | None] = ContextVar("spares", default=None)


@contextmanager
def recycling(spares: Spares) -> Iterator[None]:
    """The caller owns `spares`, and frees the memory by dropping it."""
    token = _spares.set(spares)
    try:
        yield
    finally:
        _spares.reset(token)


def empty(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    spares = _spares.get()
    if spares is None:
        return torch.empty(shape, dtype=dtype)
    free = spares[prod(shape), dtype]
    block = free.pop() if free else torch.empty(prod(shape), dtype=dtype)
    lease = block.view(torch.uint8).numpy()  # lives as long as any view of the tensor below
    weakref.finalize(lease, free.append, block)
    return torch.from_numpy(lease).view(dtype).view(shape)
