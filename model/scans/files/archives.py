"""Unpacking a zip or a tar into the spool."""

import io
import tarfile
import threading
import zipfile
from pathlib import PurePosixPath
from typing import IO, Any

from model.errors import Refused
from model.scans.files.compression import open_deflated
from model.scans.files.entry import Entry, portable
from model.scans.files.spool import Spool
from model.scans.limits import MAX_HEADER_BYTES, check_files
from model.scans.parallel import for_each

# A viewer's Java libraries and Office documents are zips too, but hold no scans.
_NOT_AN_ARCHIVE = {"META-INF/MANIFEST.MF", "[Content_Types].xml"}
# How much of a member to read at a time: zipfile puts no bound on what bzip2 and LZMA make of it.
_ZIP_CHUNK_BYTES = {
    zipfile.ZIP_STORED: 2**20,
    zipfile.ZIP_DEFLATED: 2**20,
    zipfile.ZIP_BZIP2: 2**12,
    zipfile.ZIP_LZMA: 2**12,
}


def unzip(file: IO[bytes], name: PurePosixPath, spool: Spool) -> list[Entry]:
    # ZipFile would load the whole index before its files could be counted.
    end_record = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    if not end_record:
        raise EOFError
    count, index_bytes = end_record[4:6]
    check_files(max(count, index_bytes // 1024))
    archive = zipfile.ZipFile(file)
    if _NOT_AN_ARCHIVE.intersection(archive.namelist()):
        return [Entry(name, io.BytesIO)]  # one file, of no scan format
    members = [member for member in archive.infolist() if not member.is_dir()]
    if any(member.flag_bits & 1 for member in members):
        raise Refused("The zip archive is encrypted; send it without a password.")
    if any(member.compress_type not in _ZIP_CHUNK_BYTES for member in members):
        raise Refused("The zip archive's compression is not supported; use Deflate, or tar.")
    starts = {member: spool.reserve(member.file_size) for member in members}
    lock = threading.Lock()  # ZipFile counts its open members without one

    def extract(member: zipfile.ZipInfo) -> None:
        deflated = member.compress_type == zipfile.ZIP_DEFLATED  # isal is quicker at it than zlib
        with lock:
            packed = archive.open(_as_stored(member) if deflated else member)
        stream: Any = open_deflated(packed) if deflated else packed
        chunk_bytes = _ZIP_CHUNK_BYTES[member.compress_type]
        if spool.fill(starts[member], member.file_size, stream, chunk_bytes) != member.CRC:
            raise ValueError("a wrong checksum")
        with lock:
            packed.close()

    for_each(extract, members)
    return [
        Entry(name / portable(member.filename), spool.opener(start, member.file_size))
        for member, start in starts.items()
    ]


def _as_stored(member: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """Describes a member's compressed bytes, which zipfile then hands over as they are."""
    stored = zipfile.ZipInfo(member.orig_filename)
    stored.header_offset = member.header_offset
    stored.file_size = stored.compress_size = member.compress_size
    return stored


def untar(file: IO[bytes], name: PurePosixPath, spool: Spool) -> list[Entry]:
    """Links and devices are left out."""
    entries = []
    try:
        with tarfile.open(fileobj=file, mode="r:", tarinfo=_StrictInfo) as archive:
            for count, member in enumerate(archive, 1):
                check_files(count)
                if member.isfile() and (content := archive.extractfile(member)):
                    start = spool.reserve(member.size)
                    spool.fill(start, member.size, content)
                    opener = spool.opener(start, member.size)
                    entries.append(Entry(name / portable(member.name), opener))
    except tarfile.ReadError:
        raise EOFError from None
    file.read(MAX_HEADER_BYTES)  # reaching the end of a compressed stream checks its checksum
    return entries


class _StrictInfo(tarfile.TarInfo):
    """tarfile takes a cut or damaged header for the end of the archive, and says nothing."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        errors: Any = tarfile  # its stubs lack the kinds of HeaderError
        try:
            return super().fromtarfile(archive)
        except errors.InvalidHeaderError:
            raise ValueError("a damaged header") from None
        except (errors.EmptyHeaderError, errors.TruncatedHeaderError):
            raise EOFError from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile's hook for subclasses, called before a long name or pax header is read."""
        if self.size < 0 or (self.size > MAX_HEADER_BYTES and not self.isfile()):
            raise ValueError("an impossible size")
        return super()._proc_member(archive)  # type: ignore[misc]
