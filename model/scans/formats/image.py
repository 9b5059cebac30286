"""What a header says of a volume, and the one reader of the voxels behind it."""

import io
import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from isal import igzip
from numpy.typing import NDArray

from model.errors import Refused
from model.scans.damage import refusing_damage
from model.scans.files.compression import Opener, gunzip_at_once
from model.scans.files.entry import Entry, file_entry
from model.scans.limits import check_unpacked, check_voxels
from model.scans.scan import Format
from model.scans.series import SingleSlice
from model.scans.values import rescale

if TYPE_CHECKING:
    from nibabel import Nifti1Header

_CHUNK_BYTES = 2**22


@dataclass(frozen=True, eq=False)
class ImageFile:
    format: Format
    sizes: tuple[int, ...]  # fastest axis first
    dtype: np.dtype[Any]
    affine: NDArray[np.float64]
    data: Entry
    offset: int = 0  # in `data`; -1 where the voxels are whatever ends it
    decode: Opener = nullcontext  # what the bytes from `offset` on are packed with
    spatial_axes: tuple[int, ...] = (0, 1, 2)
    slope: float = 1
    intercept: float = 0
    warnings: tuple[str, ...] = ()
    nifti_header: "Nifti1Header | None" = None
    fields: Mapping[str, Any] = field(default_factory=dict)  # of a NRRD header

    @property
    def shape_zyx(self) -> tuple[int, ...]:
        return tuple(self.sizes[axis] for axis in reversed(self.spatial_axes))

    @property
    def volumes(self) -> int:
        return math.prod(n for axis, n in enumerate(self.sizes) if axis not in self.spatial_axes)

    def read(self) -> NDArray[Any]:
        """The voxels, [volume, z, y, x]."""
        check_voxels(self.sizes)
        with refusing_damage("The scan file"):
            stored = self._stored_bytes().view(self.dtype).reshape(self.sizes[::-1])
        if not stored.dtype.isnative:
            stored = stored.byteswap(inplace=True).view(stored.dtype.newbyteorder())
        values = rescale(stored, self.slope, self.intercept)
        spatial = [-1 - axis for axis in reversed(self.spatial_axes)]
        return np.moveaxis(values, spatial, (-3, -2, -1)).reshape(-1, *self.shape_zyx)

    def _stored_bytes(self) -> NDArray[np.uint8]:
        size = math.prod(self.sizes) * self.dtype.itemsize
        check_unpacked(size)
        is_nii_gz = self.format == "nifti" and self.data.decompress is igzip.open
        if is_nii_gz and size > _CHUNK_BYTES and self.offset % self.dtype.itemsize == 0:
            with self.data.open() as file:
                if (content := gunzip_at_once(file, self.offset + size)) is not None:
                    return content[self.offset :]
        with self.data.content() as file:
            if self.offset >= 0:
                file.seek(self.offset)
            elif file.seek(0, io.SEEK_END) >= size:
                file.seek(-size, io.SEEK_END)
            with self.decode(file) as stream:
                return _read_exactly(stream, size)


def check_sizes(sizes: Sequence[int]) -> None:
    if min(sizes) < 1:
        raise Refused("The scan's header is damaged: it gives a size of zero or less.")
    if len(sizes) < 3:
        raise SingleSlice


def no_orientation(reason: str) -> Refused:
    return Refused(f"The file has no orientation ({reason}), so left cannot be told from right.")


def companion(header: Entry, names: Sequence[str], entries: Sequence[Entry]) -> Entry:
    """The data file of a detached header: the first of `names` that the input holds.

    Beyond the input, only the folder of a header that the user named on their own disk is tried.
    """
    for name in (name.replace("\\", "/") for name in names):
        wanted = replace(header, name=header.name.parent / name).key
        found = [entry for entry in entries if entry.key == wanted]
        if len(found) == 1:
            return found[0]
        if header.path and not name.startswith("/") and ".." not in name.split("/"):
            path = header.path.parent / name
            if path.is_file():
                return file_entry(path, name)
    raise Refused("The header's data file is missing: it must come with the header, beside it.")


def _read_exactly(stream: Any, size: int) -> NDArray[np.uint8]:
    content = np.empty(size, np.uint8)
    room = content.data
    while room:
        count = stream.readinto(room[:_CHUNK_BYTES])
        if not count:
            raise EOFError
        room = room[count:]
    stream.read(_CHUNK_BYTES)  # reaching the end of a compressed stream checks its checksum
    return content
