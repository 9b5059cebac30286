"""Every way a job moves on. Each returns the new record, or None when it came too late.

queued ──────────claim──────────► running ──► succeeded, failed
   ▲                                 │
   └─── release, requeue_crashed ────┘

A job that is queued or running may also be cancelled.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from worker.jobs.disk import flush
from worker.jobs.heartbeat import Beat
from worker.jobs.record import Job, Problem, Status, now
from worker.jobs.store import JobStore

MAX_CRASHES = 3
FIRST_BEAT = Beat("start", 0)

_KILLS_ITS_WORKER = Problem(
    code="worker_lost",
    message=f"The worker died or hung {MAX_CRASHES} times on this scan; the usual cause is too"
    " little memory.",
)


def claim(store: JobStore, job_id: str, worker: str) -> Job | None:
    """Only one of any number of workers, or of duplicate messages, gets the job."""

    def start(job: Job) -> Job | None:
        if job.status is not Status.QUEUED:
            return None
        job = job.replace(
            status=Status.RUNNING, attempts=job.attempts + 1, worker=worker, started_at=now()
        )
        store.heartbeat(job).write_bytes(FIRST_BEAT.encode())
        return job

    return store.change(job_id, start)


def succeed(store: JobStore, attempt: Job, result: Path, *, synthetic: bool) -> Job | None:
    """Publishes the folder `result` whole, if the attempt still owns the job."""
    flush(*result.iterdir(), result)

    def publish(job: Job) -> Job:
        # An earlier attempt may have died between this rename and its record.
        shutil.rmtree(store.result_dir(job.id), ignore_errors=True)
        result.rename(store.result_dir(job.id))
        return _ended(job, Status.SUCCEEDED).replace(synthetic=synthetic)

    return _while_owned(store, attempt, publish)


def fail(store: JobStore, attempt: Job, problem: Problem) -> Job | None:
    return _while_owned(store, attempt, lambda job: _ended(job, Status.FAILED, problem))


def release(store: JobStore, attempt: Job) -> Job | None:
    """The worker was asked to stop, which is no fault of the job."""
    return _while_owned(store, attempt, _requeued)


def requeue_crashed(store: JobStore, attempt: Job) -> Job | None:
    """The attempt's worker died or fell silent."""

    def retry_or_give_up(job: Job) -> Job:
        job = job.replace(crashes=job.crashes + 1)
        if job.crashes >= MAX_CRASHES:
            return _ended(job, Status.FAILED, _KILLS_ITS_WORKER)
        return _requeued(job)

    return _while_owned(store, attempt, retry_or_give_up)


def cancel(store: JobStore, job_id: str) -> Job | None:
    return store.change(job_id, lambda job: _ended(job, Status.CANCELLED))


def _while_owned(store: JobStore, attempt: Job, decide: Callable[[Job], Job]) -> Job | None:
    def if_owned(job: Job) -> Job | None:
        owned = job.status is Status.RUNNING and job.attempts == attempt.attempts
        return decide(job) if owned else None

    return store.change(attempt.id, if_owned)


def _ended(job: Job, status: Status, problem: Problem | None = None) -> Job:
    return job.replace(status=status, error=problem, finished_at=now())


def _requeued(job: Job) -> Job:
    return job.replace(status=Status.QUEUED, worker=None, started_at=None)
