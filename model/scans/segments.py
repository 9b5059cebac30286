"""3D Slicer's segments, whose numbers follow the order of drawing and so mean nothing."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.errors import Refused


@dataclass(frozen=True)
class Segment:
    name: str
    layer: int
    value: int | None  # before Slicer 4.11 a segment had a layer to itself, and no value


def is_segmentation(fields: Mapping[str, Any]) -> bool:
    return "Segment0_Name" in fields


def segments_in(fields: Mapping[str, Any]) -> list[Segment]:
    """The segments that a NRRD header lists; none for a plain mask."""
    segments: list[Segment] = []
    while f"{(key := f'Segment{len(segments)}_')}Name" in fields:
        value = fields.get(f"{key}LabelValue")
        layer = int(fields.get(f"{key}Layer", 0 if value else len(segments)))
        segments.append(Segment(fields[f"{key}Name"], layer, int(value) if value else None))
    return segments


def flatten(
    layers: NDArray[Any], segments: list[Segment], names: Mapping[int, str] | None
) -> NDArray[Any]:
    """One label map from [layer, z, y, x]. Where segments overlap, the higher label wins.

    Without `names`, segments keep their values, or are numbered in order if they share any.
    """
    own = [segment.value or 0 for segment in segments]
    if 0 in own or len(set(own)) < len(own):
        own = list(range(1, len(segments) + 1))
    labels = np.zeros(layers.shape[1:], np.min_scalar_type(max(names or own)))
    for segment, number in zip(segments, own, strict=True):
        layer = layers[segment.layer]
        inside = layer == segment.value if segment.value else layer != 0
        if inside.any():
            value = _value_named(segment.name, names) if names else number
            np.maximum(labels, value, out=labels, where=inside)
    return labels


def _value_named(name: str, names: Mapping[int, str]) -> int:
    values = {"background": 0} | {plain_name(known): value for value, known in names.items()}
    for spelling in (plain_name(name), original_name(name)):
        if spelling in values:
            return values[spelling]
    raise Refused(f"Segment {name!r} is none of the labels ({', '.join(names.values())}).")


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def original_name(name: str) -> str:
    """Slicer tells copies of a segment apart as "plaque_1"."""
    return re.sub(r" \d+$", "", plain_name(name))
