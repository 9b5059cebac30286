"""Files, folders and archives, flattened into one list of entries."""

import os
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from model.errors import Refused
from model.scans import limits
from model.scans.damage import refusing_damage, truncated
from model.scans.entry import HEAD_BYTES, Entry, decompressor_for, kind_of
from model.scans.parallel import for_each
from model.scans.scan import ScanFile
from model.scans.spool import Spool

# A viewer's Java libraries and Office documents are zips too, but hold no scans.
_NOT_AN_ARCHIVE = {"META-INF/MANIFEST.MF", "[Content_Types].xml"}
_ZIP_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}


@contextmanager
def open_sources(sources: Sequence[Path | ScanFile]) -> Iterator[list[Entry]]:
    """Every file in `sources`. Those out of archives can be opened only inside the block."""
    with closing(Spool()) as spool:
        unpacker = _Unpacker(spool)
        files = [entry for source in sources for entry in _files_of(source)]
        yield unpacker.expand(files, depth=0)


def file_entry(path: Path, name: str) -> Entry:
    return Entry(_portable(name), partial(path.open, "rb"))


def identify(entry: Entry) -> Entry:
    """The entry with its kind and compression, from its content."""
    with refusing_damage("A file"), entry.open() as file:
        head = file.read(HEAD_BYTES)
        kind = kind_of(head)
        decompress = decompressor_for(head) if kind == "other" else nullcontext
        if decompress is nullcontext:
            return replace(entry, kind=kind)
        file.seek(0)
        with decompress(file) as stream:
            return replace(entry, kind=kind_of(stream.read(HEAD_BYTES)), decompress=decompress)


def _portable(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/").lstrip("/"))


def _files_of(source: Path | ScanFile) -> Iterator[Entry]:
    if isinstance(source, ScanFile):
        yield file_entry(source.path, source.name)
    elif source.is_dir():
        for count, path in enumerate(_walk(source), 1):
            limits.check_files(count)
            yield file_entry(path, str(path.relative_to(source.parent)))
    elif source.is_file():
        yield replace(file_entry(source, str(source)), path=source)
    else:
        raise Refused(f"There is no file or folder at {source}.")


def _walk(root: Path) -> Iterator[Path]:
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
            if entry.kind in ("zip", "tar"):
                limits.check_depth(depth + 1)
                with refusing_damage(f"The {entry.kind} archive"):
                    members = self._unzip(entry) if entry.kind == "zip" else self._untar(entry)
                found += self.expand(members, depth + 1)
            else:
                found.append(self._seekable(entry) if entry.kind == "dicom" else entry)
        return found

    def _seekable(self, entry: Entry) -> Entry:
        if entry.decompress is nullcontext:
            return entry
        with refusing_damage("A compressed file"), entry.content() as stream:
            return Entry(entry.name, self._spool.append(stream), entry.kind)

    def _unzip(self, entry: Entry) -> list[Entry]:
        with self._seekable(entry).open() as file:
            if not zipfile.is_zipfile(file):  # its index is at its end
                raise truncated("The zip archive")
            archive = zipfile.ZipFile(file)
            if _NOT_AN_ARCHIVE.intersection(archive.namelist()):
                return []
            members = [member for member in archive.infolist() if not member.is_dir()]
            limits.check_files(self._files + len(members))
            if any(member.flag_bits & 1 for member in members):
                raise Refused("The zip archive is encrypted; send it without a password.")
            if any(member.compress_type not in _ZIP_METHODS for member in members):
                raise Refused("The zip archive uses a rare compression; zip it with Deflate.")
            starts = {member: self._spool.reserve(member.file_size) for member in members}
            # Opened here, because ZipFile counts its open members without a lock.
            streams = {member: archive.open(member) for member in members}
            for_each(lambda member: self._spool.fill(starts[member], streams[member]), members)
        return [
            Entry(entry.name / _portable(m.filename), self._spool.opener(starts[m], m.file_size))
            for m in members
        ]

    def _untar(self, entry: Entry) -> list[Entry]:
        members = []
        with entry.content() as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            try:
                for count, member in enumerate(archive, 1):
                    limits.check_files(self._files + count)
                    if member.isfile() and (content := archive.extractfile(member)):
                        start = self._spool.reserve(member.size)
                        self._spool.fill(start, content)
                        opener = self._spool.opener(start, member.size)
                        members.append(Entry(entry.name / _portable(member.name), opener))
            except tarfile.ReadError:
                raise truncated("The tar archive") from None
        return members
