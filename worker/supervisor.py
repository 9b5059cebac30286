"""Keeps one worker process running, for `serve` and for `bisegmamba worker`.

The process reads its settings from the first line of its stdin. Each later line is a nudge to look
for work, and the end of the pipe tells it to stop, so it does not outlive a killed parent.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

import structlog

from worker.settings import WorkerSettings

STOP_TIMEOUT_S = 8  # under the 10 s after which Docker kills
SHORTEST_LIFE_S = 2  # so that a process that cannot start does not spin

log = structlog.get_logger(__name__)


class Supervisor:
    def __init__(self, settings: WorkerSettings) -> None:
        self._settings = settings.model_dump_json(include=set(WorkerSettings.model_fields))
        self._stop = threading.Event()
        self._lock = threading.Lock()
        self._start_process()
        self._thread = threading.Thread(target=self._restart_until_closed, daemon=True)
        self._thread.start()

    def nudge(self) -> None:
        # A dead worker's successor looks for work anyway; a full pipe holds nudges enough.
        with self._lock, suppress(OSError, ValueError):
            self._pipe.write(b"\n")

    def close(self) -> None:
        with self._lock:
            self._stop.set()
            self._pipe.close()
        self._thread.join(STOP_TIMEOUT_S)
        self._process.kill()

    def _start_process(self) -> None:
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        self._pipe = os.fdopen(writer, "wb", buffering=0)
        self._pipe.write(self._settings.encode() + b"\n")
        self._process = subprocess.Popen([sys.executable, "-m", "worker"], stdin=reader)
        os.close(reader)

    def _restart_until_closed(self) -> None:
        while True:
            earliest_restart = time.monotonic() + SHORTEST_LIFE_S
            status = self._process.wait()
            self._stop.wait(earliest_restart - time.monotonic())
            with self._lock:
                if self._stop.is_set():
                    return
                log.warning("worker process ended; starting another", exit_status=status)
                self._pipe.close()
                self._start_process()
