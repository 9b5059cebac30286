"""Refreshes the heartbeat files of the worker and its jobs.

It ends the process if no job makes progress within the stall timeout.
"""

import faulthandler
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from worker.jobs import states
from worker.jobs.heartbeat import Beat, write_beat
from worker.jobs.record import Job
from worker.jobs.store import JobStore
from worker.jobs.workers import STATUS_FILE
from worker.jobs.workspace import Workspace
from worker.settings import WorkerSettings

BEATS_PER_TIMEOUT = 6


class LeaseLost(Exception):
    """The job was cancelled, erased or given to another attempt."""


class Watchdog:
    def __init__(self, settings: WorkerSettings, store: JobStore, workspace: Workspace) -> None:
        self._settings, self._store, self._workspace = settings, store, workspace
        self._attempts: set[Job] = set()
        self._claiming = threading.Lock()
        self._progressed = False
        threading.Thread(target=self._beat_forever, daemon=True).start()

    @contextmanager
    def claim(self, job_id: str) -> Iterator[Job | None]:
        """The job, kept alive until the block ends; None if it is not this worker's to run."""
        with self._claiming:
            job = states.claim(self._store, job_id, self._workspace.name)
            if job:
                self._attempts.add(job)
        try:
            yield job
        finally:
            if job:
                self._attempts.remove(job)

    def report(self, job: Job, stage: str, progress: float) -> None:
        self._progressed = True
        try:
            write_beat(self._store.heartbeat(job), Beat(stage, progress))
        except FileNotFoundError:
            raise LeaseLost from None

    def release_all(self) -> None:
        """The process's last act: nothing can be claimed after it."""
        self._claiming.acquire()
        for job in self._attempts.copy():
            states.release(self._store, job)

    def _beat_forever(self) -> None:
        while True:
            attempts = self._attempts.copy()
            if self._progressed or not attempts:
                self._progressed = False
                # This timer runs outside the GIL, so it also ends a process stuck in C code.
                faulthandler.dump_traceback_later(self._settings.stall_timeout_s, exit=True)
            for path in (
                self._workspace.path / STATUS_FILE,
                *map(self._store.heartbeat, attempts),
            ):
                with suppress(OSError):
                    os.utime(path)
            shortest = min(self._settings.heartbeat_timeout_s, self._settings.stall_timeout_s)
            time.sleep(shortest / BEATS_PER_TIMEOUT)
