"""Values out of a pydicom dataset, taken from their bytes.

pydicom's own conversion would be most of the time spent on a series, and its warnings about
invalid values quote them, which would put patients' details in the log.
"""

from functools import cache

from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.tag import Tag

_tag = cache(Tag)


def raw(dataset: Dataset, keyword: str) -> bytes:
    element = dataset.get_item(_tag(keyword), keep_deferred=True)
    return element.value if element is not None and isinstance(element.value, bytes) else b""


def code(dataset: Dataset, keyword: str) -> str:
    """A value that is always ASCII: a UID, a code string or a number."""
    return raw(dataset, keyword).decode("ascii", "ignore").strip(" \0")


def text(dataset: Dataset, keyword: str) -> str:
    """Free text on one line, in the file's character set."""
    encoding = convert_encodings(dataset.original_character_set)[-1]
    decoded = raw(dataset, keyword).decode(encoding, "replace")
    return " ".join("".join(c if c.isprintable() else " " for c in decoded).split())


def numbers(dataset: Dataset, keyword: str) -> tuple[float, ...]:
    """Decimal or integer strings. Some exporters write the decimal comma of their locale."""
    value = code(dataset, keyword).replace(",", ".").strip("\\")
    return tuple(map(float, value.split("\\"))) if value else ()


def short(dataset: Dataset, keyword: str) -> int | None:
    """A 16-bit value, read as unsigned."""
    value = raw(dataset, keyword)[:2]
    little_endian = dataset.original_encoding[1]
    return int.from_bytes(value, "little" if little_endian else "big") if value else None


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    tag = _tag(keyword)
    return list(dataset[tag].value) if tag in dataset else []
