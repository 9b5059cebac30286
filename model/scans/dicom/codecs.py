"""Decoding one compressed frame.

These decoders release the GIL. Each is guarded against what it does with a damaged stream:
libjpeg pads a cut one with made-up pixels, CharLS spins on it, and OpenJPEG allocates whatever
size the stream claims.
"""

import struct
from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid

# (stream, shape, unsigned type of a pixel) -> (pixels, the bits that the stream says each has)
Decoder = Callable[[bytes, tuple[int, int], np.dtype[Any]], tuple[NDArray[Any], int]]


def _jpeg(data: bytes, shape: tuple[int, int], dtype: np.dtype[Any]) -> tuple[NDArray[Any], int]:
    pixels = imagecodecs.jpeg8_decode(_to_end_marker(data), out=np.empty(shape, dtype))
    return pixels, 8 * dtype.itemsize


def _jpeg_ls(data: bytes, shape: tuple[int, int], dtype: np.dtype[Any]) -> tuple[NDArray[Any], int]:
    bits = data[data.index(b"\xff\xf7\x00\x0b") + 4]  # in the frame header
    out = np.empty(shape, np.uint8 if bits <= 8 else np.uint16)
    return imagecodecs.jpegls_decode(_to_end_marker(data), out=out).astype(dtype, copy=False), bits


def _jpeg_2000(
    data: bytes, shape: tuple[int, int], dtype: np.dtype[Any]
) -> tuple[NDArray[Any], int]:
    data = data[data.index(b"\xff\x4f\xff\x51") :]  # past any JP2 boxes, to the size marker
    right, bottom, left, top, components, depth = struct.unpack_from(">8x4I16xHB", data)
    if (bottom - top, right - left, components) != (*shape, 1):
        raise ValueError("the stream is of another size than the image")
    pixels = imagecodecs.jpeg2k_decode(data, numthreads=1)
    return pixels.astype(dtype, copy=False).reshape(shape), (depth & 0x7F) + 1


def _rle(data: bytes, shape: tuple[int, int], dtype: np.dtype[Any]) -> tuple[NDArray[Any], int]:
    """Each segment holds one byte of every pixel, the highest first, and may be padded."""
    count, *starts = struct.unpack_from("<16I", data)
    if count != dtype.itemsize:
        raise ValueError("the stream has another depth than the image")
    size = shape[0] * shape[1]
    pixels = np.zeros(size, dtype)
    for start, end in zip(starts[:count], [*starts[1:count], len(data)], strict=True):
        pixels <<= 8
        pixels |= np.frombuffer(imagecodecs.packbits_decode(data[start:end]), np.uint8, size)
    return pixels.reshape(shape), 8 * dtype.itemsize


def _to_end_marker(data: bytes) -> bytes:
    end = data.rfind(b"\xff\xd9")
    if end < 0:
        raise EOFError
    return data[: end + 2]


DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, _jpeg),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, _jpeg_ls),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, _jpeg_2000),
    uid.RLELossless: _rle,
}
