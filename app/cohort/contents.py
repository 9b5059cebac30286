"""Whether a case's files have changed since an earlier run."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from model.cases.case import Case, kind_of
from model.cases.names import SCAN_SUFFIX
from model.results.edits import file_sha256
from model.results.record import Record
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

    @cached_property
    def digest(self) -> str:
        """Changes when a file's content does."""
        return text_sha256([*_hashes(self.files, self.stamp)])

    @cached_property
    def images_digest(self) -> str:
        """Stays when only a DICOM study's neighbours do, such as a disc's index and viewer."""
        hashes = _hashes(self.files, self.stamp)
        slices = [
            sha256 for file, sha256 in zip(self.files, hashes, strict=True) if _is_image(file.path)
        ]
        has_volume = any(SCAN_SUFFIX.search(file.name) for file in self.files)
        return text_sha256([*sorted(slices)]) if slices and not has_volume else self.digest

    @cached_property
    def first_image(self) -> Path:
        images = (file.path for file in self.files if _is_image(file.path))
        return next(images, self.files[0].path)

    def is_as_in(self, record: Record) -> bool:
        return record.digest == self.digest or record.images_digest == self.images_digest


def _is_image(file: Path) -> bool:
    return file.name.upper() != "DICOMDIR" and kind_of(file) == "dicom"


@lru_cache(16)
def _hashes(files: tuple[ScanFile, ...], _stamp: str) -> tuple[str, ...]:
    return tuple(file_sha256(file.path) for file in files)


def text_sha256(values: list[object]) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
