"""One file of the input, on disk or out of an archive, and what its content says it is."""

import posixpath
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Literal

from model.scans.damage import refusing_damage
from model.scans.files.compression import Opener, decompressor_for

Kind = Literal[
    "nifti", "nrrd", "metaimage", "dicom", "zip", "tar", "compressed", "unopenable", "other"
]

HEAD_BYTES = 1024

_METAIMAGE_KEYS = (b"ObjectType", b"NDims", b"DimSize")


@dataclass(frozen=True, eq=False)
class Entry:
    name: PurePosixPath  # the user's name for it, led by those of the archives around it
    open: Callable[[], IO[bytes]]
    kind: Kind = "other"
    decompress: Opener = nullcontext
    path: Path | None = None  # only for a file that the user named on their own disk

    @cached_property
    def key(self) -> str:
        """The name as a header written on any system may spell it."""
        return posixpath.normpath(self.name).casefold()

    @contextmanager
    def content(self) -> Iterator[IO[bytes]]:
        """The file's bytes, after any gzip, bzip2 or xz around them."""
        with self.open() as file, self.decompress(file) as stream:
            yield stream


def file_entry(path: Path, name: str) -> Entry:
    return Entry(portable(name), lambda: path.open("rb"))


def portable(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/").lstrip("/"))


def identify(entry: Entry) -> Entry:
    """The entry with its kind, found by looking through one layer of compression."""
    with refusing_damage("A file"), entry.open() as file:
        head = file.read(HEAD_BYTES)
        decompress = decompressor_for(head)
        if not decompress or head[257:262] == b"ustar":  # a tar opens with any file's name
            return replace(entry, kind=_kind_of(head))
        file.seek(0)
        with decompress(file) as stream:
            head = stream.read(HEAD_BYTES)
    kind = "compressed" if decompressor_for(head) else _kind_of(head)
    return replace(entry, kind=kind, decompress=decompress)


def _kind_of(head: bytes) -> Kind:
    if head[128:132] == b"DICM":
        return "dicom"
    if head[257:262] == b"ustar":
        return "tar"
    if head.startswith((b"PK\3\4", b"PK\5\6", b"PK\7\x08")):
        return "zip"
    if head.startswith((b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\7", b"\x28\xb5\x2f\xfd")):
        return "unopenable"
    if head.startswith(b"NRRD000"):
        return "nrrd"
    if nifti_version(head):
        return "nifti"
    if sum(line.split(b"=")[0].strip() in _METAIMAGE_KEYS for line in head.splitlines()) >= 2:
        return "metaimage"
    return "dicom" if _is_bare_dicom(head) else "other"


def nifti_version(head: bytes) -> int | None:
    """A header opens with its own length, in either byte order. Analyze counts as version 1."""
    for order in "<>" if len(head) >= 42 else "":
        length, axes = struct.unpack_from(f"{order}i36xh", head)
        if length == 348 and 1 <= axes <= 7:
            return 1
        if length == 540 and head[4:7] in (b"n+2", b"ni2"):
            return 2
    return None


def _is_bare_dicom(head: bytes) -> bool:
    """Without a preamble, a file opens with the meta or the identifying group, and soon gives
    one of the standard's UIDs or its modality."""
    opens_right = head.startswith((b"\2\0", b"\x08\0", b"\0\x08"))
    return opens_right and (b"1.2.840.10008." in head or b"\x08\0\x60\0\2\0\0\0" in head)
