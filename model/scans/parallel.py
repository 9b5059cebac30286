"""Threads for decoding and resampling, whose libraries release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_MAX_THREADS = 8


def for_each(work: Callable[[T], object], items: Iterable[T]) -> None:
    """Runs `work` on every item. The first failure is raised and drops the items still waiting."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for _ in pool.map(work, items):
            pass
