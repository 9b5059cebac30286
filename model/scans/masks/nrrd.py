"""The segments that 3D Slicer and MITK list in a NRRD file's header."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from model.scans.formats.image import ImageFile
from model.scans.volume import Volume

if TYPE_CHECKING:
    from model.scans.masks.segments import Segment

_MITK_GROUPS = "org.mitk.multilabel.segmentation.labelgroups"
_OLD_MITK_LABEL = re.compile(r"org\.mitk\.label_(\d+)_\d+")  # before MITK 2023.04; with its layer

Listed = tuple[str, int, int | None]  # a name, a layer, and a value in that layer


def is_segmentation(fields: Mapping[str, Any]) -> bool:
    return not {"Segment0_Name", _MITK_GROUPS, "org.mitk.label_000_00000"}.isdisjoint(fields)


def segments_in(image: ImageFile) -> list["Segment"]:
    """None for a plain mask."""
    from model.scans.masks.segments import Segment  # which the scan reader is spared

    layers = cache(image.read)

    def draw(layer: int, value: int | None) -> Volume:
        voxels = layers()[layer]
        return Volume(voxels == value if value else voxels != 0, image.affine)

    listed = [*_slicer(image.fields), *_mitk(image.fields), *_old_mitk(image.fields)]
    return [Segment(name, value, partial(draw, layer, value)) for name, layer, value in listed]


def _slicer(fields: Mapping[str, Any]) -> Iterator[Listed]:
    """Before Slicer 4.11 a segment had a layer to itself, and no value."""
    index = 0
    while f"{(key := f'Segment{index}_')}Name" in fields:
        value = int(fields.get(f"{key}LabelValue") or 0) or None
        yield fields[f"{key}Name"], int(fields.get(f"{key}Layer", 0 if value else index)), value
        index += 1


def _mitk(fields: Mapping[str, Any]) -> Iterator[Listed]:
    for layer, group in enumerate(json.loads(_unescaped(fields.get(_MITK_GROUPS, "[]"))) or ()):
        for label in group.get("labels") or ():
            if value := int(label["value"]):
                yield str(label["name"]), layer, value


def _old_mitk(fields: Mapping[str, Any]) -> Iterator[Listed]:
    for key, text in fields.items():
        if found := _OLD_MITK_LABEL.fullmatch(key):
            properties = ElementTree.fromstring(_unescaped(text)).iterfind("property")
            label = {one.get("key"): one[0].get("value", "") for one in properties if len(one)}
            if value := int(label["value"]):
                yield label["name"], int(found[1]), value


def _unescaped(text: str) -> str:
    """NRRD escapes line breaks and backslashes in a value, and pynrrd leaves them so."""
    return re.sub(r"\\([n\\])", lambda found: "\n" if found[1] == "n" else "\\", text)
