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

BufferPool = defaultdict[tuple[int, torch.dtype], list[Tensor]]
_pool: ContextVar[BufferPool | None] = ContextVar("pool", default=None)


@contextmanager
def pooling(pool: BufferPool) -> Iterator[None]:
    """The caller owns `pool`, and frees the memory by dropping it."""
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)


def empty(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    pool = _pool.get()
    if pool is None:
        return torch.empty(shape, dtype=dtype)
    free = pool[prod(shape), dtype]
    block = free.pop() if free else torch.empty(prod(shape), dtype=dtype)
    lease = block.view(torch.uint8).numpy()  # lives as long as any view of the tensor below
    weakref.finalize(lease, free.append, block)
    return torch.from_numpy(lease).view(dtype).view(shape)
