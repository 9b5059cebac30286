"""Gives each job that is being exported or corrected a process of its own.

The process keeps the scan in memory for that job's next request. It gives the memory back when it
ends, takes nothing with it if a decoder crashes, and can be killed when its job is erased.
"""

import asyncio
import multiprocessing
import threading
import time
from contextlib import suppress
from multiprocessing import forkserver
from multiprocessing.connection import wait
from operator import methodcaller
from typing import Any
from weakref import WeakValueDictionary

import structlog
from fastapi.concurrency import run_in_threadpool

from app.api.errors import ApiError
from worker.job_process import IDLE_S, TASK_FAILED, serve
from worker.jobs.record import DISK_FULL, Problem
from worker.jobs.store import JobStore
from worker.jobs.workspace import Workspace

AT_ONCE = 2
MOST_KEPT = 3  # busy or idle
_REUSED_WITHIN_S = IDLE_S - 60  # so that none ends just as it is given a task
# Imported once, by the process that the children are forked from.
PRELOAD = [
    "app.cli.main",  # each child runs the command's script again
    "worker.job_process",
    "worker.open_job",
    "model.report.preview",
    "model.report.carotid.overrule",
    "model.report.html.render",
    "model.report.dicom.seg",
    "model.report.dicom.sr",
    "model.scans.dicom.find",
]
_CONTEXT = multiprocessing.get_context("forkserver")

log = structlog.get_logger(__name__)


class _Child:
    def __init__(self, store: JobStore, job_id: str) -> None:
        self.pipe, own_end = _CONTEXT.Pipe()
        self.process = _CONTEXT.Process(target=serve, args=(store, job_id, own_end), daemon=True)
        with own_end:
            self.process.start()
        self.used_at = time.monotonic()

    @property
    def is_usable(self) -> bool:
        return time.monotonic() - self.used_at < _REUSED_WITHIN_S and self.process.is_alive()

    def kill(self) -> None:
        self.process.kill()
        wait([self.process.sentinel])


class JobProcesses:
    def __init__(self, store: JobStore, workspace: Workspace) -> None:
        self._store, self._workspace = store, workspace
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._busy: dict[str, _Child] = {}
        self._idle: dict[str, _Child] = {}  # the longest unused first
        self._lock = threading.Lock()
        _CONTEXT.set_forkserver_preload(PRELOAD)
        forkserver.ensure_running()  # returns at once, and it imports while the worker starts

    async def call(self, job_id: str, method: str, *arguments: object) -> Any:
        """Calls a method of the job's `OpenJob`, whose module the gateway starts without."""
        async with self._turns.setdefault(job_id, asyncio.Lock()), self._slots:
            return await run_in_threadpool(self._run, job_id, methodcaller(method, *arguments))

    def abandon(self, job_id: str) -> None:
        """For a job that has just been erased."""
        with self._lock:
            if child := self._idle.pop(job_id, None) or self._busy.get(job_id):
                child.kill()
        self._store.clear_remains(job_id)

    def _run(self, job_id: str, task: methodcaller) -> object:
        child, answer = self._take(job_id), TASK_FAILED
        try:
            with self._workspace.draft() as scratch, suppress(EOFError, ConnectionError):
                child.pipe.send((task, scratch))
                answer = child.pipe.recv()
        finally:
            self._put_back(job_id, keep=answer != TASK_FAILED)
        self._store.clear_remains(job_id)
        self._store.read(job_id)  # an erased job is a 404, whatever became of its task
        if answer is TASK_FAILED:
            log.error("job's process died", job=job_id, exit_status=child.process.exitcode)
        if isinstance(answer, Problem):
            status = {DISK_FULL.code: 507, TASK_FAILED.code: 500}.get(answer.code, 422)
            raise ApiError(status, answer.code, answer.message)
        return answer

    def _take(self, job_id: str) -> _Child:
        with self._lock:
            child = self._idle.pop(job_id, None)
            while len(self._busy) + len(self._idle) >= MOST_KEPT:
                self._idle.pop(next(iter(self._idle))).kill()
            if child is None or not child.is_usable:
                child = _Child(self._store, job_id)
            self._busy[job_id] = child
            return child

    def _put_back(self, job_id: str, *, keep: bool) -> None:
        with self._lock:
            child = self._busy.pop(job_id)
            child.used_at = time.monotonic()
            if keep:
                self._idle[job_id] = child
            else:
                child.kill()
