"""A report as a DICOM structured report (TID 1500), with one group for each segment."""

from pathlib import Path

import highdicom as hd
from pydicom import Dataset, dcmread
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from model import __version__
from model.report.carotid.schema import Side
from model.report.dicom.seg import SERIES_NUMBER
from model.report.dicom.segments import (
    PRODUCT,
    SIDES,
    Segment,
    reader_name,
    segments_of,
    title,
)
from model.report.dicom.sources import attach, derived_uid, stand_ins
from model.report.schema import Report
from model.scans.scan import Scan

EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
ML = Code("mL", "UCUM", "milliliter")
# The standard has no code for these two, so they are in a private scheme.
PLAQUE_THICKNESS = Code("PLAQUE_THICKNESS", "99BISEGMAMBA", "Plaque thickness")
LOW_ATTENUATION = Code("LOW_ATTENUATION", "99BISEGMAMBA", "Low-attenuation plaque volume")
MM, MM2, PERCENT = codes.UCUM.Millimeter, codes.UCUM.SquareMillimeter, codes.UCUM.Percent
_DEFINITIONS = "These values follow version {} of the carotid definitions."
_LEAST = {"derivation": codes.SCT.Minimum}
# A field of `Side`, then its concept, unit and modifiers, by the label that it is measured on.
_SIDE_MEASUREMENTS = {
    1: [
        ("min_lumen_diameter_mm", codes.SCT.VesselLumenDiameter, MM, _LEAST),
        ("min_lumen_area_mm2", codes.SCT.VesselLumenCrossSectionalArea, MM2, _LEAST),
        (
            "stenosis_nascet_percent",
            codes.SCT.LumenDiameterStenosis,
            PERCENT,
            {"method": codes.DCM.NASCET},
        ),
    ],
    2: [
        ("calcified_volume_ml", codes.DCM.CalciumVolume, ML, {}),
        ("low_attenuation_volume_ml", LOW_ATTENUATION, ML, {}),
        ("max_plaque_thickness_mm", PLAQUE_THICKNESS, MM, {"derivation": codes.SCT.Maximum}),
    ],
}


def make_sr(report: Report, scan: Scan, seg_file: Path) -> Dataset:
    assert scan.dicom
    seg = dcmread(seg_file, stop_before_pixels=True)
    images = stand_ins(scan.dicom)
    device = hd.sr.DeviceObserverIdentifyingAttributes(
        derived_uid("device", report.model.sha256), title(report), manufacturer_name=PRODUCT
    )
    content = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(
            observer_person_context=_person(report),
            observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device),
        ),
        codes.LN.CTUnspecifiedBodyRegion if scan.modality == "CT" else codes.SCT.ImagingProcedure,
        [_group(segment, report, seg, images[0]) for segment in segments_of(report)],
    )
    definitions = [_DEFINITIONS.format(report.carotid.definitions)] if report.carotid else []
    if remarks := report.correction_sentences + report.warnings + definitions:
        notes = hd.sr.ContainerContentItem(EVALUATIONS, relationship_type="CONTAINS")
        notes.ContentSequence = hd.sr.ContentSequence(list(map(_comment, remarks)))
        content[0].ContentSequence.append(notes)
    sr = hd.sr.Comprehensive3DSR(
        [*images, seg],
        content[0],
        series_instance_uid=derived_uid("SR series", seg.SOPInstanceUID),
        series_number=SERIES_NUMBER + 1,
        sop_instance_uid=derived_uid("SR", seg.SOPInstanceUID, report.carotid, report.warnings),
        instance_number=1,
        manufacturer=PRODUCT,
        software_versions=__version__,
        series_description=title(report),
        is_complete=True,
    )
    attach(sr, images, scan.dicom)
    return sr


def _person(report: Report) -> hd.sr.ObserverContext | None:
    """The reader who corrected it observes beside the model."""
    if name := reader_name(report):
        person = hd.sr.PersonObserverIdentifyingAttributes(name)
        return hd.sr.ObserverContext(codes.DCM.Person, person)
    return None


def _group(
    segment: Segment, report: Report, seg: Dataset, image: Dataset
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations:
    counted = codes.DCM.SumOfSegmentedVoxelMethodForVolume
    measurements, sites, comments = [], None, []
    if segment.volume_ml is not None:
        measurements = [hd.sr.Measurement(codes.SCT.Volume, segment.volume_ml, ML, method=counted)]
    if segment.part in SIDES:
        side: Side = getattr(report.carotid, segment.part)
        sites = [hd.sr.FindingSite(codes.SCT.CarotidArtery, SIDES[segment.part])]
        if segment.volume_ml is None:
            comments.append(_not_measured(codes.SCT.Volume, side, "plaque_volume_ml"))
        for field, concept, unit, modifiers in _SIDE_MEASUREMENTS[segment.label]:
            if (value := getattr(side, field)) is None:
                comments.append(_not_measured(concept, side, field))
            else:
                measurements.append(hd.sr.Measurement(concept, float(value), unit, **modifiers))
    group = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(derived_uid(seg.SOPInstanceUID, segment.number), segment.name),
        referenced_segment=hd.sr.ReferencedSegment(
            seg.SOPClassUID,
            seg.SOPInstanceUID,
            segment.number,
            source_series=hd.sr.SourceSeriesForSegmentation(image.SeriesInstanceUID),
        ),
        finding_type=segment.type,
        finding_sites=sites,
        measurements=measurements,
    )
    group[0].ContentSequence.extend(comments)
    return group


def _not_measured(concept: Code, side: Side, field: str) -> hd.sr.TextContentItem:
    return _comment(f"{concept.meaning} was not measured. {side.null_reasons.get(field, '')}")


def _comment(text: str) -> hd.sr.TextContentItem:
    return hd.sr.TextContentItem(codes.DCM.Comment, text.strip(), relationship_type="CONTAINS")
