"""The worker process. A supervisor starts it, and starts another when it ends."""

import json
import os
import signal
import sys
import tempfile
import threading
import time
from typing import Any, NoReturn

import structlog

from model.errors import Refused
from worker import embedded
from worker.catalogue import named_model
from worker.jobs.record import Status
from worker.jobs.store import JobStore
from worker.jobs.workers import WorkerStatus, write_status
from worker.jobs.workspace import Workspace
from worker.logs import configure_logging
from worker.settings import WorkerSettings
from worker.watchdog import Watchdog

LOOK_FOR_GPU_AGAIN_S = 60

log = structlog.get_logger("worker")


def main() -> None:
    settings = WorkerSettings(**json.loads(sys.stdin.readline()))
    configure_logging()
    store = JobStore(settings.data_dir)
    workspace = Workspace(store.scratch)
    tempfile.tempdir = str(workspace.path)  # unpacked scans stay on the private volume
    watchdog = Watchdog(settings, store, workspace)

    def say(**state: Any) -> None:
        write_status(workspace, WorkerStatus(name=workspace.name, pid=os.getpid(), **state))

    say(problem="It is starting.")
    nudged = _obey_supervisor(watchdog, workspace)
    # These import torch, which takes seconds.
    from model.kernels.backend import use_scan_backend
    from worker.device import Device
    from worker.runner import Runner

    try:
        device = Device(settings.device)
    except Refused as refusal:
        log.error("worker cannot start", reason=str(refusal))
        say(problem=str(refusal))
        time.sleep(LOOK_FOR_GPU_AGAIN_S)
        sys.exit(1)

    use_scan_backend(settings.scan_backend)
    try:
        device.segmenter(named_model(_likeliest_model(settings, store), settings.models_dir))
    except Exception as error:  # jobs for other models can still run
        log.info("no model is loaded in advance", reason=str(error))
    run = Runner(store, workspace, watchdog, device, settings).run
    threads = settings.jobs_at_once or (3 if device.is_gpu else 1)

    def on_ready() -> None:
        say(ready=True, device=device.describe())
        log.info("worker ready", worker=workspace.name, device=device.describe())

    if settings.broker_url:
        from worker import broker

        say(device=device.describe(), problem="It is waiting for Redis.")
        broker.consume(settings, run, threads, on_ready)
    else:
        on_ready()
        embedded.consume(store, run, threads, nudged)


def _likeliest_model(settings: WorkerSettings, store: JobStore) -> str:
    """That of the last success: a model that kills its worker must not be loaded at each start."""
    latest = store.read_each(reversed(store.index.ids(Status.SUCCEEDED)))
    return next((job.model for job in latest), settings.model_for())


def _obey_supervisor(watchdog: Watchdog, workspace: Workspace) -> threading.Event:
    """Stops at a signal or at the end of stdin. Returns an event that each nudge sets."""
    nudged = threading.Event()

    def stop() -> NoReturn:
        try:
            watchdog.release_all()
            workspace.close()
        finally:
            os._exit(0)  # without waiting for a window, which on a CPU can outlast any grace

    def listen() -> None:
        while os.read(sys.stdin.fileno(), 4096):
            nudged.set()
        stop()

    # Not in the handler itself, which may interrupt a thread that holds a job's lock.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=stop).start())
    threading.Thread(target=listen, daemon=True).start()
    return nudged


if __name__ == "__main__":
    main()
