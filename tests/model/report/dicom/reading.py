"""Reads our DICOM objects with pydicom and outside tools alone, never with highdicom."""

import subprocess

import numpy as np
import pydicom

from model.report.measure import remeasure
from model.report.schema import ModelSummary, Report
from model.results.exports import build
from model.scans.read import read_scan
from model.scans.volume import Volume
from model.scans.write import write_nifti


def save_result(folder, source, labels, label_voxels, synthetic=False):
    """A result whose mask is `label_voxels(scan's volume)`. Returns a function to build exports."""
    scan = read_scan([source])
    mask = Volume(label_voxels(scan.volume).astype(np.uint8), scan.volume.affine)
    model = ModelSummary(
        name="m", sha256="ab" * 32, synthetic=synthetic, channels=("ct",), labels=labels
    )
    report = remeasure(
        Report(model=model, scan={}, volumes_ml={}, warnings=scan.warnings), mask, scan
    )
    folder.mkdir(exist_ok=True)
    write_nifti(mask, folder / "mask.nii.gz")
    write_nifti(mask, folder / "uncertainty.nii.gz")
    (folder / "report.json").write_text(report.model_dump_json())
    return lambda name: build(name, folder, [source], None)


def assert_valid(path, tool):
    found = subprocess.run(
        [tool("dciodvfy"), path], capture_output=True, text=True, errors="replace"
    )
    assert [line for line in found.stderr.splitlines() if "Error" in line] == []
    assert found.returncode == 0
    reader = "dsrdump" if pydicom.dcmread(path).Modality == "SR" else "dcmdump"
    dump = subprocess.run([tool(reader), path], capture_output=True, text=True, errors="replace")
    assert dump.returncode == 0
    assert [line for line in dump.stderr.splitlines() if line.startswith(("E:", "F:"))] == []


def frames_of(seg):
    """Each frame's segment label, pixels, the positions of those, and its source reference."""
    shared = seg.SharedFunctionalGroupsSequence[0]
    along, down = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))
    row_mm, column_mm = shared.PixelMeasuresSequence[0].PixelSpacing
    labels = {segment.SegmentNumber: segment.SegmentLabel for segment in seg.SegmentSequence}
    planes = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns).astype(bool)
    for group, plane in zip(seg.PerFrameFunctionalGroupsSequence, planes, strict=True):
        which = group.get("SegmentIdentificationSequence") or shared.SegmentIdentificationSequence
        corner = np.array(group.PlanePositionSequence[0].ImagePositionPatient)
        places_mm = corner + np.argwhere(plane) @ [down * row_mm, along * column_mm]
        (reference,) = group.DerivationImageSequence[0].SourceImageSequence
        yield labels[which[0].ReferencedSegmentNumber], plane, places_mm, reference


def children(item, meaning):
    found = item.get("ContentSequence", ())
    return [child for child in found if child.ConceptNameCodeSequence[0].CodeMeaning == meaning]


def groups_of(sr):
    """The measurement groups by their tracking identifier."""
    groups = children(children(sr, "Imaging Measurements")[0], "Measurement Group")
    return {children(group, "Tracking Identifier")[0].TextValue: group for group in groups}


def number(group, meaning):
    (item,) = children(group, meaning)
    return float(item.MeasuredValueSequence[0].NumericValue)
