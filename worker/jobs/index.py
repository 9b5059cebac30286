"""Job ids by status, as empty files, so that listing and counting open no record.

The records are the truth, and the store corrects an entry that disagrees with one. A job is listed
under its next status before its record says so, and under its last until afterwards.
"""

import os
from pathlib import Path

from worker.jobs.record import Status


class Index:
    def __init__(self, root: Path) -> None:
        self._folders = {status: root / status for status in Status}
        for folder in (root, *self._folders.values()):
            folder.mkdir(mode=0o700, exist_ok=True)

    def ids(self, status: Status) -> list[str]:
        """Oldest first."""
        return sorted(os.listdir(self._folders[status]))  # noqa: PTH208 (10,000 Paths are slow)

    def add(self, job_id: str, status: Status) -> None:
        (self._folders[status] / job_id).touch()

    def file(self, job_id: str, status: Status | None) -> None:
        """Lists the job under `status` and nowhere else. Call it with the job's lock held."""
        if status:
            self.add(job_id, status)
        for other, folder in self._folders.items():
            if other is not status:
                (folder / job_id).unlink(missing_ok=True)
