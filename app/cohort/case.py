"""One scan of a cohort: what it is called, which files it is, and whether they have changed."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

from model.errors import Refused
from model.scans.files.entry import Kind, file_entry, identify
from model.scans.files.sources import walk
from model.scans.formats.header import VOLUME_KINDS, read_header
from model.scans.limits import check_files
from model.scans.scan import ScanFile

_CLUTTER = re.compile(
    r"/\._[^/]*$|\.(DS_Store|db|ini|txt|md|log|[ct]sv|json|xml|html?|pdf|png|jpe?g|docx?|xlsx?)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Case:
    id: str
    path: Path  # where its user would say it is
    sources: tuple[Path, ...]  # what the reader is given
    series: str | None = None
    id_given: bool = False  # by a list, rather than made from the path

    @property
    def identity(self) -> str | Path:
        """What makes it the same case in another run."""
        return self.id if self.id_given else self.path

    def files(self) -> list[ScanFile]:
        files: list[ScanFile] = []
        for source in self.sources:
            for path in _files_at(source):
                files.append(ScanFile(path, path.relative_to(source.parent).as_posix()))
                check_files(len(files))
        return files

    @cached_property
    def stamp(self) -> str:
        """Changes when a file is touched."""
        stats = [file.path.stat() for file in self.files()]
        return text_sha256([(stat.st_size, stat.st_mtime_ns) for stat in stats])

    @cached_property
    def digest(self) -> str:
        """Changes when a file's content does."""
        return text_sha256([file_sha256(file.path) for file in self.files()])


def kind_at(file: Path) -> Kind:
    try:
        return identify(file_entry(file, file.name)).kind
    except (Refused, OSError):
        return "other"


def is_clutter(file: str | Path) -> bool:
    """Notes, screenshots and what file managers leave come and go, and the scan stays the same."""
    return bool(_CLUTTER.search(str(file))) and kind_at(Path(file)) in ("other", "zip")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def text_sha256(values: list[object]) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def _files_at(source: Path) -> Iterator[Path]:
    if source.is_dir():
        yield from filterfalse(is_clutter, walk(source))
    elif source.is_file():
        yield source
        yield from _detached_data(source)
    else:
        raise Refused(f"There is no file or folder at {source}.")


def _detached_data(header: Path) -> Iterator[Path]:
    if header.suffix.lower() in {".mhd", ".nhdr", ".hdr"}:
        entry = identify(replace(file_entry(header, header.name), path=header))
        if entry.kind in VOLUME_KINDS and (data := read_header(entry, []).data).name != entry.name:
            yield header.parent / data.name
