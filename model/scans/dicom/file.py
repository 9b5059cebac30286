"""One DICOM file: its header, where its pixels lie, and the slices it holds."""

import math
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset, config
from pydicom.filereader import read_partial
from pydicom.tag import Tag
from pydicom.uid import UID

from model.errors import Refused
from model.scans.damage import refusing_damage
from model.scans.dicom import tags
from model.scans.files.entry import Entry
from model.scans.scan import SourceHeader, SourceSlice

NO_GEOMETRY = "DICOM image(s) without a usable position, orientation or pixel spacing"

# Every element that this package looks at. Passing over the rest saves a third of the parsing.
KEYWORDS = """
    SOPClassUID Modality ImageType StudyDate SeriesTime SeriesInstanceUID SeriesNumber
    SeriesDescription PatientName PatientID
    ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness
    NumberOfFrames SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
    Rows Columns SamplesPerPixel PhotometricInterpretation BitsAllocated BitsStored HighBit
    PixelRepresentation PixelPaddingValue PixelPaddingRangeLimit RescaleSlope RescaleIntercept
    RescaleType ModalityLUTSequence LossyImageCompression
    InstanceNumber AcquisitionNumber AcquisitionTime TemporalPositionIdentifier EchoNumbers
    NominalPercentageOfCardiacPhase KVP ConvolutionKernel StackID
""".split()  # noqa: SIM905

_TAGS = [int(Tag(keyword)) for keyword in KEYWORDS]
_PIXEL_DATA = 0x7FE00010
_SLICE_CLASSES = ("CT Image Storage", "MR Image Storage", "Tomography Image Storage")
# Results of earlier work, which have pixels and positions as a scan does.
_NOT_SCANS = {"SEG", "RTDOSE", "RTIMAGE"}


@dataclass(frozen=True, eq=False)
class DicomFile:
    entry: Entry
    source: SourceHeader
    header: Dataset  # the KEYWORDS alone
    syntax: str  # empty where the file has no meta group
    pixels_at: int
    pixels_length: int
    frames: int
    shape: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Slice(SourceSlice):
    file: DicomFile
    slope: float
    intercept: float
    thickness_mm: float | None
    groups: Dataset | None  # its own functional groups, in a multi-frame file

    @property
    def header(self) -> Dataset:
        return self.file.header


class InvalidImage(Refused):
    """A whole file with values that make no sense, which matters only to its own series."""

    def __init__(self, series_uid: str) -> None:
        super().__init__("A DICOM image has an invalid position, orientation, size or rescale.")
        self.series_uid = series_uid


def read_slices(entry: Entry) -> list[Slice] | str:
    """The slices of a file or, if it is no part of a scan, what it is instead."""
    with refusing_damage("A DICOM file"):
        file = _read_header(entry)
        if file is None or tags.code(file.header, "Modality") in _NOT_SCANS:
            return "DICOM object(s) other than images"
        image_type = tags.code(file.header, "ImageType").upper()
        if "LOCALIZER" in image_type:
            return "localizer image(s)"
        if "MOSAIC" in image_type:
            return "Siemens mosaic image(s), whose tiles a converter such as dcm2niix must unpack"
        colour = "COLOR" in tags.code(file.header, "PhotometricInterpretation")
        if colour or tags.short(file.header, "SamplesPerPixel") not in (None, 1):
            return "colour image(s)"
        try:
            return _slices(file) or NO_GEOMETRY
        except ValueError:
            raise InvalidImage(tags.code(file.header, "SeriesInstanceUID")) from None


def _read_header(entry: Entry) -> DicomFile | None:
    pixels: list[int] = []
    with entry.open() as stream:

        def at_pixels(tag: int, _vr: str | None, length: int) -> bool:
            if int(tag) == _PIXEL_DATA:
                pixels[:] = stream.tell(), length
            return bool(pixels)

        try:
            header = read_partial(stream, at_pixels, force=True, specific_tags=_TAGS)  # type: ignore[arg-type]
        except Exception:
            if stream.read(1):
                raise
            raise EOFError from None
        stream.seek(0)
        source = SourceHeader(stream.read(pixels[0] if pixels else 0))
    syntax = str(header.file_meta.get("TransferSyntaxUID") or "")
    if not pixels:
        # pydicom returns what it has read of a file that was cut short.
        uid = header.file_meta.get("MediaStorageSOPClassUID") or tags.code(header, "SOPClassUID")
        is_slice = any(name in UID(uid, config.IGNORE).name for name in _SLICE_CLASSES)
        if is_slice or not (syntax or header):
            raise EOFError
        return None
    (frames,) = tags.numbers(header, "NumberOfFrames") or (1,)
    shape = tags.short(header, "Rows") or 0, tags.short(header, "Columns") or 0
    start, length = pixels
    return DicomFile(entry, source, header, syntax, start, length, max(int(frames), 1), shape)


def _slices(file: DicomFile) -> list[Slice]:
    """A frame's own groups override the shared ones, which override the top level."""
    header = file.header
    per_frame = tags.items(header, "PerFrameFunctionalGroupsSequence")
    if per_frame and len(per_frame) != file.frames:
        raise ValueError("it describes another number of frames than it has")
    if not per_frame and file.frames > 1:
        return []
    shared = tags.items(header, "SharedFunctionalGroupsSequence")
    found = [_slice(file, i, [*per_frame[i : i + 1], *shared]) for i in range(file.frames)]
    return [one for one in found if one]


def _slice(file: DicomFile, frame: int, groups: list[Dataset]) -> Slice | None:
    def find(sequence: str, keyword: str) -> tuple[float, ...]:
        places = (item for group in groups for item in tags.items(group, sequence))
        values = (tags.numbers(place, keyword) for place in (*places, file.header))
        return next(filter(None, values), ())

    position = find("PlanePositionSequence", "ImagePositionPatient")
    orientation = find("PlaneOrientationSequence", "ImageOrientationPatient")
    spacing = find("PixelMeasuresSequence", "PixelSpacing")
    if not (position and any(orientation) and any(spacing)):
        return None
    (slope,) = find("PixelValueTransformationSequence", "RescaleSlope") or (1,)
    (intercept,) = find("PixelValueTransformationSequence", "RescaleIntercept") or (0,)
    (thickness,) = find("PixelMeasuresSequence", "SliceThickness") or (0,)
    row, column = orientation[:3], orientation[3:]
    lengths = math.hypot(*row), math.hypot(*column)
    if not (
        (len(position), len(orientation), len(spacing)) == (3, 6, 2)
        and all(abs(number) < 1e7 for number in (*position, *spacing, slope, intercept))
        and all(abs(length - 1) < 0.05 for length in lengths)
        and abs(sum(a * b for a, b in zip(row, column, strict=True))) < 0.05
        and min(*spacing, *file.shape, abs(slope)) > 0
    ):
        raise ValueError("an impossible value")
    return Slice(
        file.source,
        frame,
        np.array(position),
        (*(part / lengths[0] for part in row), *(part / lengths[1] for part in column)),
        (spacing[0], spacing[1]),
        file,
        slope,
        intercept,
        thickness if 0 < thickness < 1e3 else None,
        groups[0] if groups else None,
    )
