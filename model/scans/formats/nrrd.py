"""NRRD headers, attached (.nrrd) or detached (.nhdr)."""

import bz2
import io
import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import nrrd
import numpy as np
from isal import igzip
from numpy.typing import NDArray

from model.errors import Refused
from model.scans.files.compression import Opener
from model.scans.files.entry import Entry
from model.scans.formats.image import ImageFile, check_sizes, companion, no_orientation
from model.scans.limits import MAX_HEADER_BYTES

_ENCODINGS: dict[str, Opener] = {
    "raw": nullcontext,
    "gzip": igzip.open,
    "gz": igzip.open,
    "bzip2": bz2.open,
    "bz2": bz2.open,
}
_SIGNS_TO_LPS = {
    **dict.fromkeys(("left-posterior-superior", "lps", "scanner-xyz"), (1, 1, 1)),
    **dict.fromkeys(("right-anterior-superior", "ras"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (1, -1, 1)),
}
_WIDEST_VOXEL_BYTES = 8
_MM_PER_UNIT = {"m": 1000, "cm": 10, "um": 0.001, "µm": 0.001, "micron": 0.001, "microns": 0.001}


def parse(entry: Entry, entries: Sequence[Entry]) -> ImageFile:
    with entry.content() as stream:
        head = stream.read(MAX_HEADER_BYTES)
    end = re.search(rb"\r?\n\r?\n", head)
    offset = end.end() if end else len(head)
    # Given text, pynrrd keeps the accents in segment names, which it would drop from bytes.
    header = nrrd.read_header(io.StringIO(head[:offset].decode(errors="replace")))
    fields = {key.replace(" ", ""): value for key, value in header.items()}
    data = entry
    if "datafile" in fields:
        data = replace(companion(entry, [fields["datafile"]], entries), decompress=nullcontext)
        offset = 0
    elif not end:
        raise EOFError
    sizes = tuple(map(int, fields["sizes"]))
    check_sizes(sizes)
    decode, skip = _ENCODINGS.get(fields["encoding"].lower()), fields.get("byteskip", 0)
    if not decode or fields.get("lineskip") or (skip and decode is not nullcontext):
        raise Refused("The NRRD file's encoding is not supported; save it as raw or gzip.")
    affine, spatial_axes = _geometry(fields, len(sizes))
    return ImageFile(
        "nrrd",
        sizes,
        _dtype(header),
        affine,
        data,
        offset + skip if skip >= 0 else -1,
        decode,
        spatial_axes,
        fields=fields,
    )


def _dtype(header: dict[str, Any]) -> np.dtype[Any]:
    """pynrrd knows the many names of each type, and tells by reading one voxel of it."""
    voxel: dict[str, Any] = {key: header[key] for key in ("type", "endian") if key in header}
    voxel |= {"dimension": 1, "sizes": np.ones(1, int), "encoding": "raw"}
    return nrrd.read_data(voxel, io.BytesIO(bytes(_WIDEST_VOXEL_BYTES))).dtype


def _geometry(fields: dict[str, Any], axes: int) -> tuple[NDArray[np.float64], tuple[int, ...]]:
    signs = _SIGNS_TO_LPS.get(fields.get("space", "").lower().removesuffix("-time"))
    if "spacedirections" not in fields or not (signs or fields.get("spacedimension") == 4):
        raise no_orientation("its header names no anatomical space")
    directions = fields["spacedirections"]
    spatial = [axis for axis in range(axes) if np.nan_to_num(directions[axis][:3]).any()]
    check_sizes([1] * len(spatial))
    affine = np.eye(4)
    affine[:3, :3] = np.transpose([directions[axis][:3] for axis in spatial])
    affine[:3, 3] = fields.get("spaceorigin", np.zeros(3))[:3]
    mm_per_unit = _MM_PER_UNIT.get(fields.get("spaceunits", ["mm"])[0], 1)
    # ITK names no space for a 4D image, and means LPS.
    affine[:3] *= np.array(signs or (1, 1, 1))[:, None] * mm_per_unit
    return affine, tuple(spatial)
