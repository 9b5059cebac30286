"""Every limit on input. A 512 x 512 x 945 CTA has 248 million voxels and takes 0.5 GB."""

import math
from collections.abc import Sequence

from model.errors import Refused

MAX_UPLOAD_BYTES = 4 * 2**30
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_FILES = 50_000
MAX_SCANS = 500  # series or volume files to choose from, in one input
MAX_ARCHIVE_DEPTH = 4
MAX_VOXELS = 2**31
MAX_HEADER_BYTES = 2**20  # of a NRRD or MetaImage header
VOXEL_SIDE_RANGE_MM = (0.001, 200.0)


class TooLarge(Refused):
    code = "too_large"


def check_voxels(shape: Sequence[int], what: str = "The scan") -> None:
    """Call before allocating an array of `shape`."""
    if math.prod(map(int, shape)) > MAX_VOXELS:
        sides = " x ".join(map(str, shape))
        raise TooLarge(f"{what} has {sides} voxels, more than the limit of {MAX_VOXELS:,}.")


def check_files(count: int) -> None:
    if count > MAX_FILES:
        raise TooLarge(f"The input holds more files than the limit of {MAX_FILES:,}.")


def check_scans(count: int) -> None:
    if count > MAX_SCANS:
        raise TooLarge(f"The input holds {count:,} scans, more than the limit of {MAX_SCANS}.")


def check_unpacked(size_bytes: int) -> None:
    if size_bytes > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES / 2**30
        raise TooLarge(f"The input unpacks to more than the limit of {limit:g} GiB.")


def check_depth(depth: int) -> None:
    if depth > MAX_ARCHIVE_DEPTH:
        raise TooLarge(f"Archives are nested deeper than the limit of {MAX_ARCHIVE_DEPTH}.")
