"""MetaImage headers, attached (.mha) or detached (.mhd)."""

import io
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.errors import Refused
from model.scans.files.compression import open_zlib
from model.scans.files.entry import Entry
from model.scans.formats.image import ImageFile, check_sizes, companion, no_orientation
from model.scans.limits import MAX_HEADER_BYTES

_TYPES = {
    **{"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"},
    **{"UCHAR": "u1", "USHORT": "u2", "UINT": "u4", "ULONG": "u4", "ULONG_LONG": "u8"},
    **{"FLOAT": "f4", "DOUBLE": "f8"},
}
# A letter names the side that its axis starts from, so RAI is what DICOM calls LPS.
_RUNS_FROM = {
    **{"R": (1, 0, 0), "A": (0, 1, 0), "I": (0, 0, 1)},
    **{"L": (-1, 0, 0), "P": (0, -1, 0), "S": (0, 0, -1)},
}
_SYNONYMS = {
    "Origin": "Offset",
    "Position": "Offset",
    "Rotation": "TransformMatrix",
    "Orientation": "TransformMatrix",
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}


def parse(entry: Entry, entries: Sequence[Entry]) -> ImageFile:
    fields, offset = _fields(entry)

    def flag(key: str, default: str = "False") -> bool:
        return fields.get(key, default).startswith(("T", "t", "1"))

    def numbers(key: str, default: Any) -> Any:
        return np.array(fields[key].split(), float) if key in fields else default

    sizes = tuple(map(int, fields["DimSize"].split()))
    check_sizes(sizes)
    data_file = fields["ElementDataFile"]
    if not flag("BinaryData", "True") or data_file.startswith("LIST") or "%" in data_file:
        raise Refused("The MetaImage holds text or a list of files; save it as one .mha file.")
    data = entry
    if data_file.upper() != "LOCAL":
        data = replace(companion(entry, [data_file], entries), decompress=nullcontext)
        offset = 0

    axes = len(sizes)
    spacing = numbers("ElementSpacing", numbers("ElementSize", None))
    if spacing is None:
        raise Refused("The MetaImage's header gives no ElementSpacing, so nothing can be measured.")
    affine = np.eye(4)
    affine[:3, :3] = _directions(fields, axes) * spacing[:3]
    affine[:3, 3] = numbers("Offset", np.zeros(axes))[:3]
    byte_order = ">" if flag("BinaryDataByteOrderMSB") else "<"
    return ImageFile(
        "metaimage",
        (int(fields.get("ElementNumberOfChannels", 1)), *sizes),
        np.dtype(byte_order + _TYPES[fields["ElementType"].removeprefix("MET_")]),
        affine,
        data,
        int(fields.get("HeaderSize", 0)) or offset,
        open_zlib if flag("CompressedData") else nullcontext,
        spatial_axes=(1, 2, 3),
    )


def _directions(fields: dict[str, str], axes: int) -> NDArray[np.float64]:
    """From the matrix, else from the letters. Some writers leave the matrix at its default."""
    letters = fields.get("AnatomicalOrientation", "").upper()[:3]
    lettered = np.array([_RUNS_FROM.get(letter, (0, 0, 0)) for letter in letters.ljust(3)], float).T
    has_letters = bool(np.linalg.det(lettered))
    if "TransformMatrix" not in fields:
        if not has_letters:
            raise no_orientation("it has no TransformMatrix or AnatomicalOrientation")
        return lettered
    matrix = np.array(fields["TransformMatrix"].split(), float).reshape(axes, axes).T[:3, :3]
    if has_letters and letters != "RAI" and np.array_equal(matrix, np.eye(3)):
        raise no_orientation(f"its TransformMatrix says RAI, its AnatomicalOrientation {letters}")
    return matrix


def _fields(entry: Entry) -> tuple[dict[str, str], int]:
    """The header, and its length in bytes. ElementDataFile is always its last line."""
    with entry.content() as stream:
        head = io.BytesIO(stream.read(MAX_HEADER_BYTES))
    fields = {}
    for line in head:
        key, _, value = map(str.strip, line.decode(errors="replace").partition("="))
        fields[_SYNONYMS.get(key, key)] = value
        if key == "ElementDataFile":
            return fields, head.tell()
    raise EOFError
