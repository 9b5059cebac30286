"""A process's own folder on the shared volume, for whatever is not yet, or no longer, a job's.

The process holds the folder's lock as long as it lives. A free lock therefore tells any other
process, at once, that the owner has died and that the half-written scans it left can go.
"""

import fcntl
import secrets
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from worker.jobs.disk import LOCK_FILE, is_locked

_SUFFIX = ".workspace"


class Workspace:
    def __init__(self, parent: Path) -> None:
        self.name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        # It gets the name that others look for only once it is locked.
        unlisted = parent / self.name
        unlisted.mkdir(mode=0o700)
        self._lock = (unlisted / LOCK_FILE).open("wb")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.path = unlisted.rename(parent / (self.name + _SUFFIX))

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder that is erased afterwards, unless it has been moved away."""
        folder = Path(tempfile.mkdtemp(dir=self.path))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._lock.close()


def live_workspaces(parent: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(parent.glob("*" + _SUFFIX)) if is_locked(path)}


def clear_dead_workspaces(parent: Path) -> None:
    for path in parent.glob("*" + _SUFFIX):
        if not is_locked(path):
            shutil.rmtree(path, ignore_errors=True)
