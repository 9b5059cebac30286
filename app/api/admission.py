"""Whether there is room for one more job. Asked before a byte of its body is read."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from app.api.errors import ApiError
from app.api.settings import GatewaySettings
from worker.jobs.record import DISK_FULL, Status
from worker.jobs.store import JobStore


class Admission:
    def __init__(self, settings: GatewaySettings, store: JobStore) -> None:
        self._settings, self._store = settings, store
        self._arriving = 0

    @contextmanager
    def place_in_queue(self) -> Iterator[None]:
        """Holds a place while the upload arrives. Use it on the event loop only."""
        if len(self._store.index.ids(Status.QUEUED)) + self._arriving >= self._settings.max_queued:
            message = f"The queue holds its limit of {self._settings.max_queued} jobs; try later."
            raise ApiError(429, "queue_full", message)
        self._arriving += 1
        try:
            yield
        finally:
            self._arriving -= 1

    def check_size(self, total_bytes: int, unwritten_bytes: int) -> None:
        if total_bytes > self._settings.max_upload:
            limit = self._settings.max_upload.human_readable(separator=" ")
            raise ApiError(413, "too_large", f"An upload may be {limit} at most.")
        free_bytes = shutil.disk_usage(self._store.root).free
        if free_bytes - unwritten_bytes < self._settings.min_free:
            raise ApiError(507, DISK_FULL.code, DISK_FULL.message)
