"""Prometheus metrics, read from the job folders, so that one scrape covers every worker."""

import shutil
import threading
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from worker.jobs.record import Status
from worker.jobs.store import JobStore, NoSuchJob
from worker.jobs.workers import live_workers

_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)
_M = TypeVar("_M", Counter, Gauge, Histogram)


class Metrics:
    """Counters and histograms cover the jobs that have ended since this gateway started."""

    def __init__(self, store: JobStore, heartbeat_timeout_s: float) -> None:
        self._store = store
        self._lock = threading.RLock()
        self._counted = self._ended_ids()
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)

        def make(kind: type[_M], name: str, meaning: str, *labels: str, **options: Any) -> _M:
            return kind(f"bisegmamba_{name}", meaning, labels, registry=self._registry, **options)

        self._ended = make(Counter, "jobs_finished", "Jobs that have ended.", "status")
        self._failures = make(Counter, "job_failures", "Failed jobs, by error code.", "code")
        self._crashes = make(Counter, "worker_crashes", "Attempts lost with their worker.")
        self._waits = make(Histogram, "queue_seconds", "Time spent queued.", buckets=_SECONDS)
        self._stages = make(Histogram, "stage_seconds", "Time by stage.", "stage", buckets=_SECONDS)
        jobs = make(Gauge, "jobs", "Jobs on disk; the queued ones are the queue.", "status")
        for status in Status:
            jobs.labels(status.value).set_function(partial(self._number_of, status))
            if status.is_final:
                self._ended.labels(status.value)
        make(Gauge, "workers_ready", "Workers that would take a job.").set_function(
            lambda: sum(worker.ready for worker in live_workers(store, heartbeat_timeout_s))
        )
        make(Gauge, "disk_free_bytes", "Free space in the data folder.").set_function(
            lambda: shutil.disk_usage(store.root).free
        )

    def render(self) -> bytes:
        with self._lock:
            ended = self._ended_ids()
            for job_id in ended - self._counted:
                self.count(job_id)
            self._counted &= ended
        return generate_latest(self._registry)

    def count(self, job_id: str) -> None:
        """Counts a job once, if it has ended. Call it before a job is erased."""
        with self._lock, suppress(NoSuchJob):
            job = self._store.read(job_id)
            if job_id in self._counted or not job.status.is_final:
                return
            self._counted.add(job_id)
            self._ended.labels(job.status.value).inc()
            self._crashes.inc(job.crashes)
            if job.error:
                self._failures.labels(job.error.code).inc()
            if job.started_at:
                self._waits.observe((job.started_at - job.created_at).total_seconds())
            if job.status is Status.SUCCEEDED:
                for stage, seconds in self._store.report(job_id).seconds.items():
                    self._stages.labels(stage).observe(seconds)

    def _number_of(self, status: Status) -> int:
        return len(self._store.index.ids(status))

    def _ended_ids(self) -> set[str]:
        return {
            id_ for status in Status if status.is_final for id_ in self._store.index.ids(status)
        }
