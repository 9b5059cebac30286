"""A child of the gateway, which does whatever needs one finished job's voxels."""

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import parent_process
from multiprocessing.connection import Connection
from typing import Any

import structlog

from model.errors import Refused
from worker.jobs.disk import is_disk_full
from worker.jobs.record import DISK_FULL, Problem
from worker.jobs.store import JobStore
from worker.logs import configure_logging, without_message

IDLE_S = 900
TASK_FAILED = Problem(
    code="internal_error", message="The request could not be done; the log has the cause."
)

log = structlog.get_logger(__name__)


def serve(store: JobStore, job_id: str, gateway: Connection) -> None:
    """Answers each (task, scratch folder) with the task's value or a problem, until left idle."""
    from worker.open_job import OpenJob

    threading.Thread(target=_die_with_gateway, daemon=True).start()
    configure_logging()
    job = OpenJob(store, job_id)
    with suppress(EOFError):
        while gateway.poll(IDLE_S):
            task, scratch = gateway.recv()
            tempfile.tempdir = str(scratch)
            gateway.send(_attempt(task, job, job_id))


def _attempt(task: Callable[[Any], object], job: object, job_id: str) -> object:
    try:
        return task(job)
    except Refused as refusal:
        return Problem(code=refusal.code, message=str(refusal))
    except Exception as error:
        log.error("task failed", job=job_id, trace=without_message(error))
        return DISK_FULL if is_disk_full(error) else TASK_FAILED


def _die_with_gateway() -> None:
    """The next gateway could not stop this process when the job is erased."""
    if gateway := parent_process():
        gateway.join()
        os._exit(1)
