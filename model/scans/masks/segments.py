"""Named segments to one label map. Their numbers follow the order of drawing, so names decide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.errors import Refused
from model.labels import LabelScheme, is_default_name, number_in
from model.scans.volume import Volume

_ENCLOSED_SHARE = 0.9


@dataclass(frozen=True)
class Segment:
    name: str
    number: int | None  # its value in the file, if it has one
    draw: Callable[[], Volume]  # where it is, as booleans; the segments of a file share a grid


class NeedsGrid(Refused):
    """The mask has no one grid of its own, so it can only be read onto another."""


def flatten(segments: Sequence[Segment], scheme: LabelScheme) -> Volume:
    """Where segments overlap the higher label wins, unless it encloses the other.

    Without names in the `scheme`, segments keep their numbers, or are numbered in order.
    """
    own = [segment.number or 0 for segment in segments]
    if 0 in own or len(set(own)) < len(own):
        own = list(range(1, len(segments) + 1))
    values = _values(segments, own, scheme)
    ranks = {name.casefold(): rank for rank, name in enumerate(scheme.labels.values())}

    def rank(index: int) -> tuple[int, int]:
        value = values[index] or 0
        return ranks.get(scheme.names.get(value, "").casefold(), -1), value

    labels: Volume | None = None
    sizes: dict[int, int] = {}
    for index in sorted((at for at, value in enumerate(values) if value != 0), key=rank) or [0]:
        drawn, value = segments[index].draw(), values[index]
        if labels is None:
            dtype = np.min_scalar_type(max(filter(None, values), default=0))
            labels = Volume(np.zeros(drawn.voxels.shape, dtype), drawn.affine)
        if value != 0 and drawn.voxels.any():
            if value is None:
                raise _unknown(segments[index].name, scheme)
            _paint(labels.voxels, drawn.voxels, value, sizes)
    assert labels
    return labels


def _values(segments: Sequence[Segment], own: list[int], scheme: LabelScheme) -> list[int | None]:
    """Each segment's label; None where its name is unknown, which matters only if it is drawn."""
    values = [scheme.value_named(segment.name) for segment in segments]
    unnamed = [
        at for at, s in enumerate(segments) if values[at] is None and is_default_name(s.name)
    ]
    said = [number_in(segments[at].name) or 0 for at in unnamed]
    # Slicer calls the values 1 and 2 of a label map that it loads "Segment" and "Segment_1".
    if 0 in said or len(set(said)) < len(said):
        said = [own[at] for at in unnamed]
    if not scheme.names:
        if len(unnamed) == len(segments):
            return [*said]
        return [
            number if value is None else value for value, number in zip(values, own, strict=True)
        ]
    if len(scheme.names) == len(segments) == len(unnamed) == 1:
        return [*scheme.names]
    for at, number in zip(unnamed, said, strict=True):
        if scheme.numbered and number in scheme.values and number not in values:
            values[at] = number
    return values


def _paint(
    labels: NDArray[Any], inside: NDArray[np.bool_], value: int, sizes: dict[int, int]
) -> None:
    under = labels[inside]
    painted = np.full(len(under), value, labels.dtype)
    for other, count in zip(*np.unique(under[under != 0], return_counts=True), strict=True):
        if count > _ENCLOSED_SHARE * sizes[other] and sizes[other] < _ENCLOSED_SHARE * len(under):
            painted[under == other] = other
    labels[inside] = painted
    sizes[value] = sizes.get(value, 0) + len(under)


def _unknown(name: str, scheme: LabelScheme) -> Refused:
    known = ", ".join(scheme.names.values())
    if is_default_name(name):
        return Refused(
            f"Segment {name!r} has no name of its own; name it as one of the labels ({known}), or"
            " say which number is which with --labels."
        )
    return Refused(
        f"Segment {name!r} is none of the labels ({known}); rename it, or leave it out by adding"
        f" 0={name} to --labels."
    )
