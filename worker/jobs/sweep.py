"""The gateway's round, which makes good whatever a crash left undone."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Protocol

import structlog

from worker.jobs import states
from worker.jobs.record import Job, Status, id_prefix
from worker.jobs.store import JobStore, NoSuchJob
from worker.jobs.workspace import Workspace, clear_dead_workspaces, live_workspaces

ROUND_S = 0.5
ROUNDS_PER_TIDY = 60  # tidying lists every job

log = structlog.get_logger(__name__)


class Queue(Protocol):
    """How workers hear of jobs. It may lose or repeat an id."""

    problem: str | None  # why it cannot be reached

    def publish(self, job_id: str) -> None:
        """Returns at once and never raises."""

    def republish(self, queued: list[str]) -> None:
        """Publishes those of the queued jobs that it does not hold."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Sweep:
    store: JobStore
    queue: Queue
    workspace: Workspace
    heartbeat_timeout_s: float
    retention_s: float | None

    def run_until(self, stop: threading.Event) -> None:
        for round_ in count():
            tidying = (
                (self.store.repair_index, self.expire) if round_ % ROUNDS_PER_TIDY == 0 else ()
            )
            # Each step stands alone: clearing may free the space that another one lacks.
            for step in (self.clear, *tidying, self.requeue_lost, self.republish):
                try:
                    step()
                except Exception:
                    log.exception("sweep failed", step=step.__name__)
            if stop.wait(ROUND_S):
                return

    def clear(self) -> None:
        clear_dead_workspaces(self.store.scratch)

    def requeue_lost(self) -> None:
        running = list(self.store.read_each(self.store.index.ids(Status.RUNNING)))
        # Listed after the jobs were read, so that no job's worker is too new to be in it.
        alive = live_workspaces(self.store.scratch)
        for job in running:
            if job.worker not in alive or self._is_silent(job):
                states.requeue_crashed(self.store, job)

    def republish(self) -> None:
        self.queue.republish(self.store.index.ids(Status.QUEUED))

    def expire(self) -> None:
        if self.retention_s is None:
            return
        cutoff = time.time() - self.retention_s
        old = takewhile(lambda job_id: job_id < id_prefix(cutoff), self.store.ids())
        for job in self.store.read_each(old):
            if job.finished_at and job.finished_at.timestamp() < cutoff:
                with suppress(NoSuchJob):
                    self.store.erase(job.id, self.workspace)

    def _is_silent(self, job: Job) -> bool:
        try:
            silence_s = time.time() - self.store.heartbeat(job).stat().st_mtime
        except FileNotFoundError:
            return True
        return silence_s > self.heartbeat_timeout_s
