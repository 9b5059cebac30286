"""What a running gateway holds, and how routes get at it."""

import pathlib
import threading
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Request
from fastapi.concurrency import contextmanager_in_threadpool

from app.api.admission import Admission
from app.api.job_processes import JobProcesses
from app.api.listing import Listing
from app.api.metrics import Metrics
from app.api.settings import GatewaySettings
from app.submit import Submitter
from worker.embedded import EmbeddedQueue
from worker.jobs.record import ID_PATTERN
from worker.jobs.store import JobStore
from worker.jobs.sweep import Queue, Sweep
from worker.jobs.workspace import Workspace

DAY_S = 86_400


@dataclass(frozen=True)
class Gateway:
    settings: GatewaySettings
    store: JobStore
    workspace: Workspace
    queue: Queue
    admission: Admission
    processes: JobProcesses
    listing: Listing
    metrics: Metrics
    stopping: threading.Event

    @property
    def submitter(self) -> Submitter:
        return Submitter(self.settings, self.store, self.queue)

    def draft(self) -> AbstractAsyncContextManager[pathlib.Path]:
        """Erasing a refused upload takes a while, so it is done off the event loop."""
        return contextmanager_in_threadpool(self.workspace.draft())


@contextmanager
def open_gateway(settings: GatewaySettings) -> Iterator[Gateway]:
    store = JobStore(settings.data_dir)
    stopping = threading.Event()
    with closing(Workspace(store.scratch)) as workspace, closing(_queue(settings)) as queue:
        retention_s = settings.retention_days and settings.retention_days * DAY_S
        sweep = Sweep(store, queue, workspace, settings.heartbeat_timeout_s, retention_s)
        listing = Listing(store)
        rounds = (sweep.run_until, listing.keep_up_until)
        threads = [threading.Thread(target=run, args=(stopping,)) for run in rounds]
        for thread in threads:
            thread.start()
        try:
            yield Gateway(
                settings,
                store,
                workspace,
                queue,
                Admission(settings, store),
                JobProcesses(store, workspace),
                listing,
                Metrics(store, settings.heartbeat_timeout_s),
                stopping,
            )
        finally:
            stopping.set()
            for thread in threads:
                thread.join()


def _queue(settings: GatewaySettings) -> Queue:
    if settings.broker_url:
        from worker.broker import CeleryQueue

        return CeleryQueue(settings)
    return EmbeddedQueue(settings)


async def _gateway(request: Request) -> Gateway:
    return request.app.state.gateway


TheGateway = Annotated[Gateway, Depends(_gateway)]
JobId = Annotated[str, Path(pattern=ID_PATTERN, examples=["01a2c3e8f4b07c5d9e21a6f03b84d7c1"])]
