"""Values out of a pydicom dataset, taken from their bytes: its own conversion is far slower."""

import logging
import warnings
from functools import cache

from pydicom import Dataset
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.tag import Tag
from pydicom.valuerep import TEXT_VR_DELIMS

# pydicom's complaints quote the bytes of the file, which may be the patient's name.
logging.getLogger("pydicom").disabled = True
warnings.filterwarnings("ignore", category=UserWarning, module="pydicom")

_tag = cache(Tag)


def raw(dataset: Dataset, keyword: str) -> bytes:
    element = dataset.get_item(_tag(keyword), keep_deferred=True)
    if element is None or element.is_raw:
        return (element and element.value) or b""
    # Once converted, which opening a sequence does to PixelRepresentation, it is encoded again.
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = True, bool(dataset.original_encoding[1])
    write_data_element(buffer, element, convert_encodings(dataset.original_character_set))
    return buffer.getvalue()[8:]


def _string(dataset: Dataset, keyword: str) -> bytes:
    """Up to the first NUL: padding or, where a length is damaged, the tag of the next element."""
    return raw(dataset, keyword).partition(b"\0")[0]


def code(dataset: Dataset, keyword: str) -> str:
    """A value that is always ASCII: a UID, a code string or a number."""
    return _string(dataset, keyword).decode("ascii", "ignore").strip()


def text(dataset: Dataset, keyword: str) -> str:
    """Free text on one line, in the file's character set."""
    encodings = convert_encodings(dataset.original_character_set)
    decoded = decode_bytes(_string(dataset, keyword), encodings, TEXT_VR_DELIMS)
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


def patient(dataset: Dataset) -> tuple[bytes, bytes]:
    """Tells patients apart where an anonymiser gave them all one UID. Never shown or stored."""
    return _string(dataset, "PatientID").strip(), _string(dataset, "PatientName").strip(b" ^")
