"""Compressed streams as files, recognised by their first bytes."""

import bz2
import io
import lzma
import mmap
from collections.abc import Callable
from typing import IO, Any

import numpy as np
from isal import igzip, igzip_lib
from numpy.typing import NDArray

Opener = Callable[[IO[bytes]], Any]

_BY_MAGIC: dict[bytes, Opener] = {
    b"\x1f\x8b\x08": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
# DICOM's deflated transfer syntax, and the plain one padded to the same length.
_DEFLATED, _PLAIN = b"1.2.840.10008.1.2.1.99", b"1.2.840.10008.1.2.1\0\0\0"


def decompressor_for(head: bytes) -> Opener | None:
    if head[128:132] == b"DICM":
        return _inflate_dicom if _DEFLATED in head else None
    return next((opener for magic, opener in _BY_MAGIC.items() if head.startswith(magic)), None)


def gunzip_at_once(file: IO[bytes], size: int) -> NDArray[np.uint8] | None:
    """The `size` bytes in a gzip file, by libdeflate, which is quickest but cannot stream.

    None unless the file is on disk, sound, and one gzip member of exactly that size.
    """
    import imagecodecs

    content = np.empty(size, np.uint8)
    try:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as packed:
            count = len(imagecodecs.gzip_decode(packed, out=content.data))
    except (OSError, imagecodecs.DeflateError):
        return None
    return content if count == size else None


def open_zlib(file: IO[bytes]) -> io.RawIOBase:
    return _Inflater(file, igzip_lib.DECOMP_ZLIB)


def open_deflated(file: IO[bytes]) -> io.RawIOBase:
    return _Inflater(file, igzip_lib.DECOMP_DEFLATE)


def _inflate_dicom(file: IO[bytes]) -> io.BufferedReader:
    """pydicom would inflate it in memory, whatever its size."""
    start = file.read(144)  # ends with the length of the rest of the meta group
    meta = file.read(int.from_bytes(start[140:142], "little")).replace(_DEFLATED, _PLAIN)
    return io.BufferedReader(_Inflater(file, igzip_lib.DECOMP_DEFLATE, start + meta))


class _Inflater(io.RawIOBase):
    def __init__(self, file: IO[bytes], wrapper: int, prefix: bytes = b"") -> None:
        self._file, self._prefix = file, io.BytesIO(prefix)
        self._zlib = igzip_lib.IgzipDecompressor(flag=wrapper)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def read(self, size: int = -1) -> bytes:
        if size <= 0:
            return self.readall() if size else b""
        data = self._prefix.read(size)
        while not data and not self._zlib.eof:
            starved = self._zlib.needs_input
            packed = self._file.read(2**20) if starved else b""
            data = self._zlib.decompress(packed, size)
            if starved and not (packed or data or self._zlib.eof):
                raise EOFError
        return data
