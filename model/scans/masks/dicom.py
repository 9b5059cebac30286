"""Opens a DICOM segmentation or an RT structure set, and checks whose it is."""

from pydicom import Dataset, dcmread

from model.errors import Refused
from model.scans.dicom import tags
from model.scans.files.entry import Entry
from model.scans.masks.dicom_seg import seg_segments
from model.scans.masks.rtstruct import structure_segments
from model.scans.masks.segments import Segment
from model.scans.scan import DicomSource
from model.scans.volume import Volume


def dicom_segments(entry: Entry, onto: Volume | None, source: DicomSource | None) -> list[Segment]:
    """`source` holds the slices that `onto` was read from, if it is DICOM too."""
    with entry.content() as stream:
        dataset = dcmread(stream, force=True)
    if source:
        _check_same_patient(dataset, source.slices[0].header)
    if tags.code(dataset, "Modality") == "SEG":
        return seg_segments(dataset, onto, source)
    return structure_segments(dataset, onto, source)


def _check_same_patient(mask: Dataset, scan: Dataset) -> None:
    """An anonymiser may have changed the id or the frame of reference in just one of the two."""
    places = [mask, *tags.items(mask, "ReferencedFrameOfReferenceSequence")]
    frames = {tags.code(place, "FrameOfReferenceUID") for place in places} - {""}
    frame, ids = (
        tags.code(scan, "FrameOfReferenceUID"),
        {tags.patient(one)[0] for one in (mask, scan)},
    )
    if frames and frame and frame not in frames and len(ids - {b""}) > 1:
        raise Refused(
            "The mask was drawn on another patient: its id and frame of reference differ."
        )
