"""Whether a case's files have changed since an earlier run."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from model.cases.case import Case
from model.scans.scan import ScanFile


@dataclass(frozen=True)
class Contents:
    """A case's files as they are when first asked for."""

    case: Case

    @cached_property
    def files(self) -> tuple[ScanFile, ...]:
        return tuple(self.case.files())

    @cached_property
    def stamp(self) -> str:
        """Changes when a file is touched."""
        stats = [file.path.stat() for file in self.files]
        return text_sha256([(stat.st_size, stat.st_mtime_ns) for stat in stats])

    @property
    def digest(self) -> str:
        """Changes when a file's content does."""
        return _digest(self.files, self.stamp)


@lru_cache(64)
def _digest(files: tuple[ScanFile, ...], _stamp: str) -> str:
    return text_sha256([file_sha256(file.path) for file in files])


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def text_sha256(values: list[object]) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
