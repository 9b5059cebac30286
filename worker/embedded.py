"""Running without a broker: the gateway has one worker process, which reads the queue itself."""

import threading
from collections.abc import Callable

from worker.jobs.record import Status
from worker.jobs.store import JobStore
from worker.settings import WorkerSettings
from worker.supervisor import Supervisor


class EmbeddedQueue:
    """The gateway's end."""

    problem: str | None = None

    def __init__(self, settings: WorkerSettings) -> None:
        self._supervisor = Supervisor(settings)

    def publish(self, job_id: str) -> None:
        self._supervisor.nudge()

    def republish(self, queued: list[str]) -> None:
        if queued:
            self._supervisor.nudge()

    def close(self) -> None:
        self._supervisor.close()


def consume(
    store: JobStore, run: Callable[[str], bool], threads: int, nudged: threading.Event
) -> None:
    """The worker's end. `run` says whether it got the job. Never returns."""

    def take_oldest_forever() -> None:
        while True:
            nudged.clear()
            if not any(map(run, store.index.ids(Status.QUEUED))):
                nudged.wait()

    for _ in range(threads - 1):
        threading.Thread(target=take_oldest_forever, daemon=True).start()
    take_oldest_forever()
