"""Makes a job's exports on first request, each in a process of its own.

An export reads the whole scan again. A process gives that memory back, takes nothing with it
if a decoder crashes, and can be killed when its job is erased.
"""

import asyncio
import multiprocessing
from multiprocessing import forkserver
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from weakref import WeakValueDictionary

import structlog
from fastapi.concurrency import run_in_threadpool

from app.api.errors import ApiError
from model.results.exports import EXPORTS
from worker.export import EXPORT_FAILED, export
from worker.jobs.record import DISK_FULL
from worker.jobs.store import JobStore
from worker.jobs.workspace import Workspace

AT_ONCE = 2
# Imported once, by the process that the children are forked from.
PRELOAD = [
    "app.cli.main",  # each child runs the command's script again
    "worker.export",
    "model.results.saved",
    "model.report.preview",
    "model.report.html.render",
    "model.report.dicom.seg",
    "model.report.dicom.sr",
    "model.scans.dicom.find",
]

log = structlog.get_logger(__name__)


class Exporter:
    def __init__(self, store: JobStore, workspace: Workspace) -> None:
        self._store, self._workspace = store, workspace
        self._slots = asyncio.Semaphore(AT_ONCE)
        # One export of a job at a time: the SR must cite the very SEG that users get.
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._running: dict[str, BaseProcess] = {}
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(PRELOAD)
        forkserver.ensure_running()  # returns at once, and it imports while the worker starts

    async def file(self, job_id: str, name: str) -> Path:
        path = self._store.result_dir(job_id) / EXPORTS[name].filename
        if not path.exists():
            async with self._turns.setdefault(job_id, asyncio.Lock()), self._slots:
                if not path.exists():
                    await run_in_threadpool(self._make, job_id, name)
        return path

    def abandon(self, job_id: str) -> None:
        """For a job that has just been erased."""
        if process := self._running.get(job_id):
            process.kill()
            wait([process.sentinel])
        self._store.clear_remains(job_id)

    def _make(self, job_id: str, name: str) -> None:
        answers, answer = self._context.Pipe(duplex=False)
        with self._workspace.draft() as scratch, answers:
            process = self._context.Process(
                target=export, args=(self._store, job_id, name, scratch, answer), daemon=True
            )
            with answer:
                process.start()
            self._running[job_id] = process
            try:
                problem = answers.recv()
            except EOFError:
                problem = EXPORT_FAILED
            process.join()
            del self._running[job_id]
        self._store.clear_remains(job_id)
        self._store.read(job_id)  # an erased job is a 404, whatever became of its export
        if process.exitcode:
            log.error("export's process died", job=job_id, exit_status=process.exitcode)
        if problem:
            status = {DISK_FULL.code: 507, EXPORT_FAILED.code: 500}.get(problem.code, 422)
            raise ApiError(status, problem.code, problem.message)
