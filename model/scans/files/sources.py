"""Files, folders and archives, flattened into one list of entries."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from model.errors import Refused
from model.scans import limits
from model.scans.damage import refusing_damage
from model.scans.files.archives import untar, unzip
from model.scans.files.entry import Entry, file_entry, identify
from model.scans.files.spool import Spool
from model.scans.scan import ScanFile


@contextmanager
def open_sources(sources: Sequence[Path | ScanFile | Entry]) -> Iterator[list[Entry]]:
    """Every file in `sources`. Those out of archives can be opened only inside the block."""
    with closing(Spool()) as spool:
        unpacker = _Unpacker(spool)
        files = [entry for source in sources for entry in _files_of(source)]
        files = list({entry.path or entry: entry for entry in files}.values())  # each path once
        yield unpacker.expand(files, depth=0)


def _files_of(source: Path | ScanFile | Entry) -> Iterator[Entry]:
    if isinstance(source, Entry):
        yield source
    elif isinstance(source, ScanFile):
        yield file_entry(source.path, source.name)
    elif source.is_dir():
        for count, path in enumerate(walk(source), 1):
            limits.check_files(count)
            yield file_entry(path, str(path.relative_to(source.parent)))
    elif source.is_file():
        # A NIfTI pair goes by the name of either file, and only the header says what it is.
        header = source.with_name(re.sub(r"\.img(?=(\.gz)?$)", ".hdr", source.name))
        path = header if header.is_file() else source
        yield replace(file_entry(path, str(path)), path=path)
    else:
        raise Refused(f"There is no file or folder at {source}.")


def walk(root: Path) -> Iterator[Path]:
    """Every regular file, in a fixed order. Links are followed, but not in circles."""

    def refuse(error: OSError) -> None:
        raise Refused(f"A folder cannot be read: {error.strerror}.")

    seen = set()
    for folder, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        folders[:] = [] if real in seen else sorted(folders)
        if real not in seen:
            yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))
        seen.add(real)


class _Unpacker:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._files = 0

    def expand(self, entries: list[Entry], depth: int) -> list[Entry]:
        self._files += len(entries)
        limits.check_files(self._files)
        found = []
        for entry in map(identify, entries):
            # A zip and a DICOM file are read back and forth, which a compressed stream cannot do.
            if entry.decompress is not nullcontext and entry.kind in ("compressed", "zip", "dicom"):
                limits.check_depth(depth + 1)
                with refusing_damage("A compressed file"), entry.content() as stream:
                    plain = Entry(entry.name, self._spool.append(stream))
                self._files -= 1
                found += self.expand([plain], depth + 1)
            elif entry.kind in ("zip", "tar"):
                limits.check_depth(depth + 1)
                unpack = unzip if entry.kind == "zip" else untar
                with refusing_damage(f"The {entry.kind} archive"), entry.content() as stream:
                    members = unpack(stream, entry.name, self._spool)
                found += self.expand(members, depth + 1)
            else:
                found.append(entry)
        return found
