"""Where archives are unpacked: one temporary file without a name.

A member's name is never used as a path, so none can reach outside, and the operating system
frees the space even if the process is killed.
"""

import io
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any

from isal import isal_zlib

from model.scans.limits import check_unpacked

_CHUNK_BYTES = 2**20


class Spool:
    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._size = 0
        self._lock = threading.Lock()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def reserve(self, size: int) -> int:
        """Sets `size` bytes aside and returns where they start."""
        check_unpacked(self._size + size)
        self._size += size
        return self._size - size

    def fill(
        self, start: int, size: int, stream: IO[bytes], chunk_bytes: int = _CHUNK_BYTES
    ) -> int:
        """Copies a stream into its reserved room and returns its CRC. Threads may do so at once."""
        end, checksum = start + size, 0
        while chunk := stream.read(min(chunk_bytes, end - start)):
            self._write(start, chunk)
            start, checksum = start + len(chunk), isal_zlib.crc32(chunk, checksum)
        if start < end:
            raise EOFError
        return checksum

    def append(self, stream: IO[bytes]) -> Callable[[], IO[bytes]]:
        """Copies a stream of unknown length, and returns what opens the copy."""
        start = self._size
        while chunk := stream.read(_CHUNK_BYTES):
            self._write(self.reserve(len(chunk)), chunk)
        return self.opener(start, self._size - start)

    def opener(self, start: int, size: int) -> Callable[[], IO[bytes]]:
        return lambda: io.BufferedReader(_Window(self, start, size))

    def read_into(self, start: int, buffer: memoryview) -> int:
        with self._lock:
            return self._at(start).readinto(buffer)

    def _write(self, start: int, chunk: bytes) -> None:
        with self._lock:
            self._at(start).write(chunk)

    def _at(self, position: int) -> Any:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        self._file.seek(position)
        return self._file


class _Window(io.RawIOBase):
    """A stretch of the spool, as a file of its own."""

    name = ""  # pydicom asks

    def __init__(self, spool: Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size = spool, start, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer)[: max(0, self._size - self._position)]
        count = self._spool.read_into(self._start + self._position, room) if room else 0
        self._position += count
        return count
