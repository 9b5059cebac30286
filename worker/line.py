"""An assembly line of three stations, so that one job is read and one written while a third has
the device. A job keeps its station until the next is free, which bounds the scans in memory."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

READING, DEVICE, WRITING = range(3)


class Place:
    """One job's way down the line."""

    def __init__(self, stations: list[threading.Lock]) -> None:
        self._ahead = deque(stations)
        self._held: list[threading.Lock] = []
        self._next = READING
        self._alone = False

    def reach(self, station: int) -> None:
        """Takes every station up to this one, and keeps those it has."""
        while self._next <= station:
            lock = self._ahead.popleft()
            lock.acquire()
            self._held.append(lock)
            self._next += 1

    def move_to(self, station: int) -> None:
        self.reach(station)
        while len(self._held) > 1 and not self._alone:
            self._held.pop(0).release()

    def take_whole_line(self) -> None:
        """Waits for the jobs ahead to leave, and lets no other in."""
        self._alone = True
        self.reach(WRITING)

    def leave(self) -> None:
        while self._held:
            self._held.pop().release()


class Line:
    def __init__(self) -> None:
        self._stations = [threading.Lock() for _ in (READING, DEVICE, WRITING)]

    @contextmanager
    def enter(self) -> Iterator[Place]:
        place = Place(self._stations)
        place.reach(READING)
        try:
            yield place
        finally:
            place.leave()
