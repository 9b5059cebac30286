"""One scan of a cohort or a dataset: what it is called, and which files it is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path

from model.cases.names import CLUTTER
from model.errors import Refused
from model.scans.files.entry import Entry, Kind, file_entry, identify
from model.scans.files.sources import walk
from model.scans.formats.header import VOLUME_KINDS, read_header
from model.scans.limits import check_files
from model.scans.scan import ScanFile


@dataclass(frozen=True)
class Case:
    """Its fields are stored in a cohort's `case.json`."""

    id: str
    path: Path  # where its user would say it is
    sources: tuple[Path, ...]  # what the reader is given
    series: str | None = None
    id_given: bool = False  # by a list, rather than made from the path
    columns: tuple[tuple[str, str], ...] = ()  # the list's other ones: each title and cell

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


def kind_of(file: Entry | Path) -> Kind:
    try:
        return identify(file if isinstance(file, Entry) else file_entry(file, file.name)).kind
    except (Refused, OSError):
        return "other"


def is_clutter(file: str | Path) -> bool:
    """Notes, screenshots and what file managers leave come and go, and the scan stays the same."""
    return bool(CLUTTER.search(str(file))) and kind_of(Path(file)) in ("other", "zip")


def is_converted(path: Path) -> bool:
    """Whether it is an Analyze header that lies beside its own NIfTI copy."""
    copies = (path.with_suffix(suffix) for suffix in (".nii", ".nii.gz"))
    return path.suffix.lower() == ".hdr" and any(map(Path.exists, copies))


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
