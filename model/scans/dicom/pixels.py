"""The pixels of a slice, from its file to real-world values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.encaps import generate_frames

from model.errors import Refused
from model.scans.dicom import tags
from model.scans.dicom.codecs import DECODERS
from model.scans.dicom.file import DicomFile, Slice
from model.scans.values import AIR_HU, rescale

# A frame's cells as unsigned numbers, and how many bits of each its stream fills.
FrameReader = Callable[[int], tuple[NDArray[Any], int]]

_UNDEFINED_LENGTH = 0xFFFFFFFF
_END_OF_PIXELS = b"\xfe\xff\xdd\xe0"
_TISSUE_HU = (-900, 2000)


def frame_reader(file: DicomFile) -> FrameReader:
    """Threads may share it. A compressed multi-frame file is split into frames only once."""
    bits = tags.short(file.header, "BitsAllocated")
    if bits not in (8, 16, 32):
        raise Refused(f"DICOM images of {bits} bits to a pixel are not supported.")
    dtype = np.dtype(f"u{bits // 8}")
    if file.pixels_length != _UNDEFINED_LENGTH:
        return partial(_read_plain, file, dtype)
    if file.syntax not in DECODERS:
        raise Refused("The DICOM images' compression is not supported; export them uncompressed.")
    decode = DECODERS[file.syntax]
    frames = _compressed_frames(file) if file.frames > 1 else None
    return lambda index: decode((frames or _compressed_frames(file))[index], file.shape, dtype)


def read_values(image: Slice, reader: FrameReader) -> tuple[NDArray[Any], bool]:
    """The slice after its own slope and intercept, and whether any padding was replaced."""
    cells, stream_bits = reader(image.frame)
    if tags.short(image.header, "PixelRepresentation") == 1:
        cells = cells.view(f"i{cells.itemsize}")
    stored = _stored_bits(cells, image, stream_bits)
    is_ct = tags.code(image.header, "Modality") == "CT"
    padding = _padding(image, cells, stored, is_ct)
    if padding is None:
        return rescale(stored, image.slope, image.intercept), False
    stored[padding] = 0  # lest the padding value alone decide the type
    values = rescale(stored, image.slope, image.intercept)
    values = values.astype(np.result_type(values, np.int16), copy=False)
    values[padding] = AIR_HU if is_ct else 0
    return values, True


def _read_plain(file: DicomFile, dtype: np.dtype[Any], index: int) -> tuple[NDArray[Any], int]:
    cells = np.empty(file.shape, dtype)
    spare = file.pixels_length - file.frames * cells.nbytes
    if not 0 <= spare < cells.nbytes:
        raise Refused("A DICOM image is incomplete or damaged: its pixels do not match its size.")
    with file.entry.open() as stream:
        stream.seek(file.pixels_at + index * cells.nbytes)
        if stream.readinto(cells.data) < cells.nbytes:  # type: ignore[attr-defined]
            raise EOFError
    little_endian = file.header.original_encoding[1]
    return cells if little_endian else cells.byteswap(), 8 * dtype.itemsize


def _compressed_frames(file: DicomFile) -> list[bytes]:
    with file.entry.open() as stream:
        stream.seek(file.pixels_at)
        data = stream.read()
    if data.rfind(_END_OF_PIXELS) < 0:
        raise EOFError
    return list(generate_frames(data, number_of_frames=file.frames))


def _stored_bits(cells: NDArray[Any], image: Slice, stream_bits: int) -> NDArray[Any]:
    """The rest of a cell may hold an overlay, or lack the sign of a negative value."""
    allocated = 8 * cells.itemsize
    bits = min(tags.short(image.header, "BitsStored") or allocated, stream_bits, allocated)
    if bits == allocated:
        return cells
    high_bit = tags.short(image.header, "HighBit") or 0
    plain = image.file.pixels_length != _UNDEFINED_LENGTH
    top = high_bit + 1 if plain and bits <= high_bit < allocated else bits
    stored = cells << (allocated - top)
    stored >>= allocated - bits
    return stored


def _padding(
    image: Slice, cells: NDArray[Any], stored: NDArray[Any], is_ct: bool
) -> NDArray[np.bool_] | None:
    """Where the scanner measured nothing, if anywhere."""
    value = tags.short(image.header, "PixelPaddingValue")
    if value is None:
        return None
    limit = tags.short(image.header, "PixelPaddingRangeLimit")
    ends = np.array([value, value if limit is None else limit]).astype(cells.dtype)
    low, high = sorted(ends.tolist())
    padding = stored == low if low == high else (low <= stored) & (stored <= high)
    if cells is not stored:
        padding |= cells == ends[0]  # the value may not fit the stored bits
    if is_ct and _TISSUE_HU[0] < low * image.slope + image.intercept < _TISSUE_HU[1]:
        from scipy import ndimage

        # Some exporters declare 0 HU as padding. Inside the patient it is water.
        padding &= ~ndimage.binary_fill_holes(~padding)
    return padding if padding.any() else None
