"""Resampling as scikit-image does it, by one banded matrix product per axis, on any device.

Output i of m reads the n inputs at (i + 0.5) n / m - 0.5, and edges repeat. Cubic means the
interpolating B-spline, whose prefilter is part of the band. Tensors are float32 [C, Z, Y, X].
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod, sqrt
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from model.scans.boxes import Box

Order = Literal["nearest", "linear", "cubic"]

SPLINE_POLE = sqrt(3) - 2
SPLINE_REACH = 13  # samples each way; the pole's 13th power is below float32's precision
MOST_PLANES = 32  # in a slab, or Z's matrix would be mostly zeros


def planes_per_slab(values_per_plane: int, device: torch.device) -> int:
    """A CPU wants a slab to stay in its cache, and a GPU wants few launches."""
    return max(1, (2**21 if device.type == "cpu" else 2**25) // values_per_plane)


def resample(
    volume: Tensor, shape: Sequence[int], order: Order, separate_axis: int | None = None
) -> Tensor:
    """Along `separate_axis` the nearest slice is taken. An unchanged shape returns `volume`."""
    source_shape = volume.shape[1:]
    if tuple(shape) == source_shape:
        return volume
    result = volume.new_empty((len(volume), *shape))
    done = 0
    for slab in resample_slabs([volume], source_shape, shape, order, separate_axis):
        result[:, done : done + slab.shape[1]] = slab
        done += slab.shape[1]
    if order == "cubic":  # the spline overshoots: hold it to its channel's, or its slice's, range
        within = [axis + 1 for axis in range(3) if axis != separate_axis]
        bounds = torch.cat([volume.amin(within, keepdim=True), volume.amax(within, keepdim=True)])
        bounds_shape = [size if axis == separate_axis else 1 for axis, size in enumerate(shape)]
        result.clamp_(*resample(bounds, bounds_shape, "nearest").chunk(2))
    return result


def resample_slabs(
    slabs: Iterable[Tensor],
    source_shape: Sequence[int],
    shape: Sequence[int],
    order: Order,
    separate_axis: int | None = None,
    box: Box | None = None,
) -> Iterator[Tensor]:
    """Takes a volume as consecutive slabs along Z, and yields planes as soon as they are known.

    The slabs that come out are small, however large those that go in. Nothing is clipped. Where
    the slabs span only a `box` of the volume, the planes span only its `resampled_box`.
    """
    bands = _bands(source_shape, shape, order, separate_axis)
    spans = box or [slice(0, size) for size in source_shape]
    parts = [band.within(span) for band, span in zip(bands, spans, strict=True)]
    stream = None
    for slab in slabs:
        stream = stream or _Stream(parts, like=slab)
        for piece in slab.split(stream.step, dim=1):
            yield from stream.push(piece)


def resampled_box(
    box: Box,
    source_shape: Sequence[int],
    shape: Sequence[int],
    order: Order,
    separate_axis: int | None,
) -> Box:
    """The outputs that read nothing outside a box of the source."""
    bands = _bands(source_shape, shape, order, separate_axis)
    return tuple(band.rows_within(span) for band, span in zip(bands, box, strict=True))


@dataclass(frozen=True)
class _Band:
    """Output i is the sum of weights[i] times the inputs at indices[i], which never decrease."""

    indices: NDArray[np.int64]
    weights: NDArray[np.float64]
    inputs: int
    unchanged: bool  # each output is its input

    def rows_within(self, span: slice) -> slice:
        first = int(np.searchsorted(self.indices[:, 0], span.start))
        return slice(first, max(first, int(np.searchsorted(self.indices[:, -1], span.stop))))

    def within(self, span: slice) -> "_Band":
        rows, inputs = self.rows_within(span), span.stop - span.start
        return _Band(self.indices[rows] - span.start, self.weights[rows], inputs, self.unchanged)

    def blocks(self, device: torch.device) -> list[tuple[slice, slice, Tensor]]:
        """The band cut into small dense matrices, with the outputs and inputs of each."""
        height = 16 if device.type == "cpu" else 256
        blocks = []
        for top in range(0, len(self.indices), height):
            rows = slice(top, top + height)
            first, last = int(self.indices[rows].min()), int(self.indices[rows].max())
            matrix = self.matrix(rows, self.indices[rows] - first, last + 1 - first, device)
            blocks.append((rows, slice(first, last + 1), matrix))
        return blocks

    def matrix(
        self, rows: slice, columns: NDArray[np.int64], width: int, device: torch.device
    ) -> Tensor:
        dense = np.zeros((len(columns), width))
        np.add.at(dense, (np.arange(len(columns))[:, None], columns), self.weights[rows])
        return torch.from_numpy(dense.astype(np.float32)).to(device, non_blocking=True)


def _bands(
    source_shape: Sequence[int], shape: Sequence[int], order: Order, separate_axis: int | None
) -> list[_Band]:
    sizes = enumerate(zip(source_shape, shape, strict=True))
    return [_band(*ends, "nearest" if axis == separate_axis else order) for axis, ends in sizes]


def _band(inputs: int, outputs: int, order: Order) -> _Band:
    at = (inputs / outputs * (np.arange(outputs) + 0.5) - 0.5)[:, None]
    if order == "nearest" or inputs == outputs:
        indices, weights = np.floor(at + 0.5), np.ones_like(at)
    elif order == "linear":
        indices = np.floor(at) + np.arange(2)
        weights = 1 - np.abs(at - indices)
    else:
        indices = np.floor(at) + np.arange(1 - SPLINE_REACH, 1 + SPLINE_REACH)
        weights = np.zeros_like(indices)
        for knot in (np.floor(at) + offset for offset in range(-1, 3)):
            away = np.abs(at - knot)
            spline = ((2 - away) ** 3 - 4 * np.maximum(1 - away, 0) ** 3) / 6
            weights += spline * sqrt(3) * SPLINE_POLE ** np.abs(indices - knot).astype(int)
    return _Band(indices.clip(0, inputs - 1).astype(np.int64), weights, inputs, inputs == outputs)


class _Stream:
    """Resamples each slab in plane, and keeps in a ring the planes that Z's band still needs."""

    def __init__(self, bands: Sequence[_Band], like: Tensor) -> None:
        self.z, y, x = bands
        self.same_z = self.z.unchanged
        self.y_blocks = [] if y.unchanged else y.blocks(like.device)
        self.x_blocks = [] if x.unchanged else x.blocks(like.device)
        self.plane = len(y.indices), len(x.indices)
        largest_plane = prod(map(max, (y.inputs, x.inputs), self.plane))
        self.step = min(planes_per_slab(len(like) * largest_plane, like.device), MOST_PLANES)
        held = 0 if self.same_z else min(self.step + self.z.indices.shape[1] - 1, self.z.inputs)
        self.ring = like.new_zeros((len(like), held, *self.plane))
        self.last_needed = self.z.indices[:, -1].copy()
        self.taken = self.given = 0

    def push(self, slab: Tensor) -> Iterator[Tensor]:
        slab = self._in_plane(slab)
        if self.same_z:
            yield slab
            return
        held = self.ring.shape[1]
        at = self.taken % held
        head, tail = slab[:, : held - at], slab[:, held - at :]
        self.ring[:, at : at + head.shape[1]] = head
        self.ring[:, : tail.shape[1]] = tail
        self.taken += slab.shape[1]
        ready = int(np.searchsorted(self.last_needed, self.taken))
        while self.given < ready:
            rows = slice(self.given, min(self.given + self.step, ready))
            self.given = rows.stop
            matrix = self.z.matrix(rows, self.z.indices[rows] % held, held, slab.device)
            planes = torch.bmm(matrix.expand(len(slab), -1, -1), self.ring.flatten(2))
            yield planes.unflatten(2, self.plane)

    def _in_plane(self, slab: Tensor) -> Tensor:
        planes = slab.flatten(0, 1)
        if self.y_blocks:
            source, planes = planes, planes.new_empty((len(planes), self.plane[0], slab.shape[3]))
            for rows, columns, matrix in self.y_blocks:
                planes[:, rows] = torch.bmm(matrix.expand(len(source), -1, -1), source[:, columns])
        if self.x_blocks:
            source, planes = planes.flatten(0, 1), planes.new_empty((len(planes), *self.plane))
            for rows, columns, matrix in self.x_blocks:
                torch.mm(source[:, columns], matrix.T, out=planes.flatten(0, 1)[:, rows])
        return planes.unflatten(0, slab.shape[:2])
