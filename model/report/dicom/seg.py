"""A mask as a binary DICOM Segmentation on the source slices."""

import zlib

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.sr.codedict import codes

from model import __version__
from model.report.dicom.segments import (
    PRODUCT,
    SIDES,
    Segment,
    reader_name,
    segments_of,
    short_text,
    title,
)
from model.report.dicom.sources import attach, derived_uid, stand_ins
from model.report.schema import Report
from model.scans.colours import label_colour
from model.scans.dicom.slice_geometry import onto_source_slices
from model.scans.scan import Scan
from model.scans.volume import Volume

SERIES_NUMBER = 900


def make_seg(report: Report, scan: Scan, mask: Volume, *, edited: bool) -> Dataset:
    """`mask` is on the grid of `scan`, which was read from DICOM."""
    assert scan.dicom
    segments = segments_of(report)
    numbers = _segment_numbers(report, segments, mask, scan.volume)
    frames = onto_source_slices(Volume(numbers, scan.volume.affine), scan.dicom)
    images = stand_ins(scan.dicom)
    facts: tuple[object, ...] = (
        *(images[0].SeriesInstanceUID, report.model, __version__, zlib.crc32(frames.data)),
        *([report.correction.model_dump_json()] if report.correction else []),
    )
    used = len(frames) if frames.any() else 1  # or every empty frame would be written
    seg = hd.seg.Segmentation(
        images[:used],
        frames[:used],
        hd.seg.SegmentationTypeValues.BINARY,
        [_description(segment, report, edited) for segment in segments],
        series_instance_uid=derived_uid("SEG series", facts),
        series_number=SERIES_NUMBER,
        sop_instance_uid=derived_uid("SEG", facts),
        instance_number=1,
        manufacturer=PRODUCT,
        manufacturer_model_name=short_text(report.model.name),
        software_versions=__version__,
        device_serial_number=report.model.sha256,
        content_label="SYNTHETIC" if report.model.synthetic else "SEGMENTATION",
        content_description=title(report),
        content_creator_name=reader_name(report),
        series_description=title(report),
    )
    attach(seg, images, scan.dicom)
    return seg


def _segment_numbers(
    report: Report, segments: list[Segment], mask: Volume, scan: Volume
) -> NDArray[np.uint8]:
    parts: dict[str | None, NDArray[np.intp]] = {}
    if report.carotid is None:
        parts[None] = np.flatnonzero(mask.voxels != 0)
    else:
        from model.report.carotid.measure import voxels_by_side

        parts.update(voxels_by_side(report.carotid, mask, scan).items())
    numbers = np.zeros(mask.voxels.shape, np.uint8)
    for part, voxels in parts.items():
        by_label = np.zeros(2**16, np.uint8)
        for segment in segments:
            if segment.part == part:
                by_label[segment.label] = segment.number
        np.put(numbers, voxels, by_label[np.take(mask.voxels, voxels)])
    return numbers


def _description(segment: Segment, report: Report, edited: bool) -> hd.seg.SegmentDescription:
    algorithm = hd.AlgorithmIdentificationSequence(
        title(report), codes.DCM.ArtificialIntelligence, version=report.model.sha256
    )
    description = hd.seg.SegmentDescription(
        segment.number,
        short_text(segment.name),
        segment.category,
        segment.type,
        "SEMIAUTOMATIC" if edited else "AUTOMATIC",
        algorithm,
        anatomic_regions=[codes.SCT.CarotidArtery] if segment.part in SIDES else None,
        display_color=hd.color.CIELabColor.from_rgb(*label_colour(segment.label)),
    )
    if side := SIDES.get(segment.part or ""):
        region = description.AnatomicRegionSequence[0]
        region.AnatomicRegionModifierSequence = [hd.sr.CodedConcept.from_code(side)]
    return description
