"""The source slices as highdicom wants them, however the scanner or an anonymiser left them.

highdicom is given stand-ins: single CT frames with no identity. It stops at a missing attribute,
logs a patient's name that it dislikes, and takes only one multi-frame file. `attach` then points
the finished object at the real slices and their patient.
"""

from collections.abc import Iterable
from contextlib import suppress

from pydicom import DataElement, Dataset, config
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR
from pydicom.uid import CTImageStorage, generate_uid
from pydicom.valuerep import DA, PN_DELIMS, TM

from model.scans.dicom import tags
from model.scans.scan import DicomSource

_REQUIRED_IDENTITY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_FURTHER_IDENTITY = ("IssuerOfPatientID", "StudyDescription")


def derived_uid(*facts: object) -> str:
    """The same facts give the same UID, so an object made twice is one object to an archive."""
    return generate_uid(entropy_srcs=[ascii(facts)])


def stand_ins(source: DicomSource) -> list[Dataset]:
    """One for each source slice."""
    first, second = source.slices[:2]
    gap_mm = float((second.position_lps_mm - first.position_lps_mm) @ first.normal)
    place = [piece.position_lps_mm.tolist() for piece in source.slices]
    common = Dataset()
    for keyword in _REQUIRED_IDENTITY:
        common.add(_element(keyword, ""))
    common.SOPClassUID, common.Modality = CTImageStorage, "CT"
    common.Rows, common.Columns = source.shape
    common.PixelSpacing = _decimals(first.spacing_mm)
    common.SliceThickness = _decimals([gap_mm])[0]
    common.ImageOrientationPatient = _decimals(first.orientation)
    lossy = _text(first.header, "LossyImageCompression") == "01"
    common.LossyImageCompression = "01" if lossy else "00"
    uids = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
    known = [_text(first.header, keyword) for keyword in (*uids, "PatientID")]
    for keyword in uids:
        common.add(
            _element(keyword, _text(first.header, keyword) or derived_uid(keyword, known, place))
        )

    images = []
    for index, position in enumerate(place):
        image = Dataset(dict(common))
        image.SOPInstanceUID = derived_uid(common.SeriesInstanceUID, index)
        image.ImagePositionPatient = _decimals(position)
        images.append(image)
    return images


def attach(made: Dataset, images: list[Dataset], source: DicomSource) -> None:
    """Turns each reference to a stand-in into one to its slice, and copies the identity."""
    slices = dict(zip((image.SOPInstanceUID for image in images), source.slices, strict=True))

    def point(items: Iterable[Dataset], *, at_frames: bool) -> list[Dataset]:
        references = {}
        for item in items:
            stand_in = item.ReferencedSOPInstanceUID
            if piece := slices.get(stand_in):
                for uid, default in (("SOPClassUID", CTImageStorage), ("SOPInstanceUID", stand_in)):
                    item.add(_element(f"Referenced{uid}", _own(piece.header, uid) or default))
                if at_frames and "PerFrameFunctionalGroupsSequence" in piece.header:
                    item.ReferencedFrameNumber = piece.frame + 1
            references[item.ReferencedSOPInstanceUID] = item
        return list(references.values())

    for group in made.get("PerFrameFunctionalGroupsSequence", ()):
        for derivation in group.get("DerivationImageSequence", ()):
            point(derivation.SourceImageSequence, at_frames=True)
    if "SourceImageSequence" in made:
        made.SourceImageSequence = point(made.SourceImageSequence, at_frames=False)
    for study in (made, *made.get("PertinentOtherEvidenceSequence", ())):
        for series in study.get("ReferencedSeriesSequence", ()):
            for keyword in ("ReferencedInstanceSequence", "ReferencedSOPSequence"):
                if keyword in series:
                    series[keyword].value = point(series[keyword].value, at_frames=False)
    _copy_identity(source.slices[0].header, made)


def _copy_identity(header: Dataset, made: Dataset) -> None:
    """A date, time or sex that is not valid is left empty; text is kept as it is."""
    made.SpecificCharacterSet = "ISO_IR 192"
    for keyword in (*_REQUIRED_IDENTITY, *_FURTHER_IDENTITY):
        value = _text(header, keyword)
        if parse := {"DA": DA, "TM": TM}.get(dictionary_VR(keyword)):
            with suppress(ValueError):
                made.add(_element(keyword, str(parse(value.replace(":", "")) or "")))
        elif value and (keyword != "PatientSex" or value in {"M", "F", "O"}):
            made.add(_element(keyword, value))


def _own(header: Dataset, keyword: str) -> str:
    """Anonymisers that blank an instance's UIDs often leave the copy in its file meta."""
    return _text(header, keyword) or str(header.file_meta.get(f"MediaStorage{keyword}") or "")


def _text(header: Dataset, keyword: str) -> str:
    """Decoded without pydicom's validation, which logs the values that it dislikes."""
    encodings = convert_encodings(header.original_character_set)
    return decode_bytes(tags.raw(header, keyword), encodings, PN_DELIMS).strip(" \0")


def _element(keyword: str, value: str) -> DataElement:
    return DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE)


def _decimals(values: Iterable[float]) -> list[str]:
    return [f"{value + 0.0:.9g}" for value in values]
