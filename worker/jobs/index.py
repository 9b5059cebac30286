"""Job ids by status, as empty files, so that listing and counting open no record.

The records are the truth. The store corrects an entry whenever it finds that the two disagree.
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

    def file(self, job_id: str, status: Status | None) -> None:
        """Lists the job under `status` and nowhere else. Call it with the job's lock held."""
        for other, folder in self._folders.items():
            entry = folder / job_id
            if other is not status and entry.exists():
                if status:
                    entry.replace(self._folders[status] / job_id)
                else:
                    entry.unlink(missing_ok=True)
        if status:
            (self._folders[status] / job_id).touch()
