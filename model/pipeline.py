"""Three stages, so that one scan is read and one written while a third has the device.

A scan keeps its stage until the next one is free, which bounds the scans in memory.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

STAGES = READING, DEVICE, WRITING = range(3)


class Slot:
    """One scan's way through the pipeline."""

    def __init__(self, stages: list[threading.Lock]) -> None:
        self._ahead = deque(stages)
        self._held: list[threading.Lock] = []
        self._next = READING
        self._exclusive = False

    def reach(self, stage: int) -> None:
        """Takes every stage up to this one, and keeps those it has."""
        while self._next <= stage:
            lock = self._ahead.popleft()
            lock.acquire()
            self._held.append(lock)
            self._next += 1

    def move_to(self, stage: int) -> None:
        self.reach(stage)
        while len(self._held) > 1 and not self._exclusive:
            self._held.pop(0).release()

    def run_exclusively(self) -> None:
        """Waits for the scans ahead to leave, and lets no other in."""
        self._exclusive = True
        self.reach(WRITING)

    def leave(self) -> None:
        while self._held:
            self._held.pop().release()


class Pipeline:
    def __init__(self) -> None:
        self._stages = [threading.Lock() for _ in STAGES]

    @contextmanager
    def enter(self) -> Iterator[Slot]:
        slot = Slot(self._stages)
        slot.reach(READING)
        try:
            yield slot
        finally:
            slot.leave()
