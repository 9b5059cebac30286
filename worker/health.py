"""`python -m worker.health`: exits 0 if a worker on this host is ready. For a container's check."""

import socket
import sys

from worker.jobs.store import JobStore
from worker.jobs.workers import live_workers
from worker.settings import WorkerSettings


def main() -> None:
    settings = WorkerSettings()
    workers = live_workers(JobStore(settings.data_dir), settings.heartbeat_timeout_s)
    here = [worker for worker in workers if worker.name.startswith(socket.gethostname() + "-")]
    if not any(worker.ready for worker in here):
        sys.exit(here[0].problem if here else "No worker is running on this host.")


if __name__ == "__main__":
    main()
