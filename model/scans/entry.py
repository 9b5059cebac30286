"""One file of the input, on disk or out of an archive, and what its content says it is."""

import bz2
import lzma
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

from isal import igzip

Kind = Literal["nifti", "nrrd", "metaimage", "dicom", "zip", "tar", "unopenable", "other"]
Opener = Callable[[IO[bytes]], Any]

HEAD_BYTES = 1024

_COMPRESSIONS: dict[bytes, Opener] = {
    b"\x1f\x8b\x08": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
_METAIMAGE_KEYS = (b"ObjectType", b"NDims", b"DimSize")


@dataclass(frozen=True, eq=False)
class Entry:
    name: PurePosixPath  # the user's name for it, led by those of the archives around it
    open: Callable[[], IO[bytes]]
    kind: Kind = "other"
    decompress: Opener = nullcontext
    path: Path | None = None  # only for a file that the user named on their own disk

    @contextmanager
    def content(self) -> Iterator[IO[bytes]]:
        """The file's bytes, after any gzip, bzip2 or xz around them."""
        with self.open() as file, self.decompress(file) as stream:
            yield stream


def decompressor_for(head: bytes) -> Opener:
    matches = (opener for magic, opener in _COMPRESSIONS.items() if head.startswith(magic))
    return next(matches, nullcontext)


def kind_of(head: bytes) -> Kind:
    """The format of a file, from its first HEAD_BYTES."""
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
    return "dicom" if _starts_with_dicom_element(head) else "other"


def nifti_version(head: bytes) -> int | None:
    """From the header's own length, with which it begins in either byte order."""
    sizes = {int.from_bytes(head[:4], "little"), int.from_bytes(head[:4], "big")}
    return 1 if 348 in sizes else 2 if 540 in sizes else None


def _starts_with_dicom_element(head: bytes) -> bool:
    """Without a preamble, a file opens with a low element of the meta or identifying group."""
    tags = (struct.unpack_from(order, head) for order in ("<HH", ">HH"))
    return len(head) >= 32 and any(group in (2, 8) and element <= 0x20 for group, element in tags)
