"""Making one export of a finished job. The gateway runs it in a child process."""

import os
import tempfile
import threading
from multiprocessing import parent_process
from multiprocessing.connection import Connection
from pathlib import Path

import structlog

from model.errors import Refused
from model.results.exports import build
from worker.jobs.disk import flush, is_disk_full
from worker.jobs.record import DISK_FULL, Problem
from worker.jobs.store import JobStore
from worker.logs import configure_logging, without_message

EXPORT_FAILED = Problem(
    code="internal_error", message="The file could not be made; the log has the cause."
)

log = structlog.get_logger(__name__)


def export(store: JobStore, job_id: str, name: str, scratch: Path, answer: Connection) -> None:
    """Sends None, or the problem."""
    from model.scans.scan import ScanFile

    threading.Thread(target=_die_with_gateway, daemon=True).start()
    configure_logging()
    tempfile.tempdir = str(scratch)
    try:
        files = [ScanFile(*file) for file in store.inputs(job_id)]
        flush(build(name, store.result_dir(job_id), files, store.read(job_id).series))
        answer.send(None)
    except Refused as refusal:
        answer.send(Problem(code=refusal.code, message=str(refusal)))
    except Exception as error:
        log.error("export failed", job=job_id, export=name, trace=without_message(error))
        answer.send(DISK_FULL if is_disk_full(error) else EXPORT_FAILED)


def _die_with_gateway() -> None:
    """The next gateway could not stop this process when the job is erased."""
    if gateway := parent_process():
        gateway.join()
        os._exit(1)
