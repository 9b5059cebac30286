import json
import logging
import shutil
import warnings

import numpy as np
import pydicom
import pytest
from pydicom.pixels import apply_modality_lut

from model.errors import Refused
from model.phantom.make import make_phantom
from model.scans.orientation import reorientation_for
from tests.app.cohort.files import nifti, series
from tests.model.report.dicom.reading import (
    assert_valid,
    children,
    frames_of,
    groups_of,
    number,
    save_result,
)

CAROTID = {1: "vessel", 2: "plaque"}
BOXES = {1: "dim", 4: "bright", 7: "absent"}


def by_brightness(scan):
    return np.select([scan.voxels > 500, scan.voxels > 170], [4, 1])


def source_planes(folder):
    """Hounsfield units by instance UID and frame number."""
    planes = {}
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        image = pydicom.dcmread(file, force=True)
        if "PerFrameFunctionalGroupsSequence" in image:
            groups = zip(image.PerFrameFunctionalGroupsSequence, image.pixel_array, strict=True)
            for frame, (group, plane) in enumerate(groups, 1):
                shared = image.SharedFunctionalGroupsSequence[0]
                (rescale,) = (
                    group.get("PixelValueTransformationSequence")
                    or shared.PixelValueTransformationSequence
                )
                planes[image.SOPInstanceUID, frame] = apply_modality_lut(plane, rescale)
        else:
            planes[image.SOPInstanceUID, None] = apply_modality_lut(image.pixel_array, image)
    return planes


@pytest.mark.parametrize(
    "case",
    [
        "dcm_flat",
        "dcm_enhanced",
        "dcm_jpegls_coronal",
        "dcm_rle_feet_first_prone",
        "dcm_jpeg2000_gb18030",
        "dcm_gantry_tilt",
        "dcm_uneven_spacing",
    ],
)
def test_each_frame_overlays_the_slice_that_it_cites(case, shared, tool, tmp_path):
    expected = json.loads((shared / "inputs/expected.json").read_text())["cases"][case]
    shutil.unpack_archive(shared / "inputs" / expected["file"], tmp_path / "scan")
    export = save_result(tmp_path / "result", tmp_path / "scan", BOXES, by_brightness)
    assert_valid(export("dicom_sr"), tool)
    assert_valid(export("dicom_seg"), tool)

    sources = source_planes(tmp_path / "scan")
    ours = {key: np.zeros(plane.shape, bool) for key, plane in sources.items()}
    places = []
    for name, plane, places_mm, cited in frames_of(pydicom.dcmread(export("dicom_seg"))):
        if name == "bright":
            ours[cited.ReferencedSOPInstanceUID, cited.get("ReferencedFrameNumber")] = plane
            places += list(places_mm)
    wrong = sum((ours[key] != (plane > 500)).sum() for key, plane in sources.items())
    # Resampling blurs the boxes' edges before they are thresholded.
    assert wrong <= (0.15 * len(places) if expected["resampled"] else 0)
    marker = expected["markers"][1]
    near = [
        p for p in places if np.linalg.norm(p - marker["centroid_lps_mm"]) < marker["within_mm"]
    ]
    assert np.mean(near, axis=0) == pytest.approx(
        marker["centroid_lps_mm"], abs=1.5 if expected["resampled"] else 0.01
    )


def test_a_tilted_uneven_series_maps_back_pixel_for_pixel(tmp_path, tool):
    """The tilt is whole pixels and the gaps whole steps, so resampling loses nothing."""
    heights_mm = [0, 1, 2, 3, 5, 7, 9, 11]
    scan = series(tmp_path / "scan", positions=[(0, -z, z) for z in heights_mm])
    export = save_result(tmp_path / "result", scan, BOXES, by_brightness)
    assert_valid(export("dicom_seg"), tool)
    sources = source_planes(scan)
    frames = [f for f in frames_of(pydicom.dcmread(export("dicom_seg"))) if f[0] == "bright"]
    assert len(frames) == len(heights_mm)
    for _, plane, _, cited in frames:
        assert np.array_equal(plane, sources[cited.ReferencedSOPInstanceUID, None] > 500)


def test_a_carotid_result_has_a_segment_and_measurements_for_each_side(tmp_path, tool):
    phantom = make_phantom(6)
    turn = reorientation_for(phantom.scan.affine, "lps")
    scan, labels = turn.apply_to_volume(phantom.scan), turn.apply_to_volume(phantom.labels)
    z_mm, *pixel_mm = np.round(scan.spacing_zyx_mm, 4).tolist()
    folder = series(
        tmp_path / "scan",
        pixels=np.ascontiguousarray(scan.voxels, np.int16),
        positions=[(0, 0, round(z * z_mm, 4)) for z in range(len(scan.voxels))],
        PixelSpacing=pixel_mm,
    )
    export = save_result(tmp_path / "result", folder, CAROTID, lambda _: labels.voxels, True)
    sr, seg = (pydicom.dcmread(export(name)) for name in ("dicom_sr", "dicom_seg"))
    report = json.loads((tmp_path / "result/report.json").read_text())

    rebuilt, places = np.zeros_like(labels.voxels), {}
    for name, plane, places_mm, _ in frames_of(seg):
        rebuilt[round(places_mm[0, 2] / z_mm)][plane] = 1 + name.endswith("plaque")
        places.setdefault(name, []).extend(places_mm)
    assert np.array_equal(rebuilt, labels.voxels)
    assert np.mean(places["left vessel"], axis=0)[0] > np.mean(places["right vessel"], axis=0)[0]

    groups = groups_of(sr)
    for segment in seg.SegmentSequence:
        group = groups[segment.SegmentLabel]
        (cited,) = children(group, "Referenced Segment")[0].ReferencedSOPSequence
        assert cited.ReferencedSOPInstanceUID == seg.SOPInstanceUID
        assert cited.ReferencedSegmentNumber == segment.SegmentNumber
        counted_ml = len(places.get(segment.SegmentLabel, ())) * np.prod([z_mm, *pixel_mm]) / 1000
        assert number(group, "Volume") == pytest.approx(counted_ml, abs=1e-3)
    for side in ("left", "right"):
        group, values = groups[f"{side} vessel"], report["carotid"][side]
        (laterality,) = children(children(group, "Finding Site")[0], "Laterality")
        assert laterality.ConceptCodeSequence[0].CodeMeaning.lower() == side
        assert number(group, "Lumen Diameter Stenosis") == values["stenosis_nascet_percent"]
    last_note = children(sr, "Qualitative Evaluations")[0].ContentSequence[-1]
    assert f"version {report['carotid']['definitions']} of" in last_note.TextValue
    for made in (seg, sr):
        assert_valid(made.filename, tool)
        assert (made.PatientName, made.PatientID) == ("Zoë^Secret", "SECRET-a")
        assert made.SeriesDescription.startswith("SYNTHETIC")

    # A side whose figures are withheld keeps its segments, but its plaque has no number.
    left = report["carotid"]["left"]
    kept = {name: left[name] for name in ("lumen_volume_ml", "profile")}
    report["carotid"]["left"] = kept | {"null_reasons": {"plaque_volume_ml": "It may be a vein."}}
    (tmp_path / "result/report.json").write_text(json.dumps(report))
    export("dicom_sr").unlink()
    assert_valid(export("dicom_sr"), tool)
    items = groups_of(pydicom.dcmread(export("dicom_sr")))["left plaque"].ContentSequence
    assert "NUM" not in [item.ValueType for item in items]
    assert "Volume was not measured. It may be a vein." in [item.get("TextValue") for item in items]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "attributes",
    [
        dict.fromkeys(["PatientName", "PatientID", "StudyDate", "FrameOfReferenceUID"]),
        {"StudyInstanceUID": "", "SeriesInstanceUID": ""},
        {"PatientName": "Secret", "PatientSex": "SECRET", "PatientBirthDate": "00000000"},
    ],
)
@pytest.mark.parametrize("labels", [BOXES, CAROTID])
def test_anonymised_sources_and_empty_masks_give_valid_objects_in_silence(
    attributes, labels, tmp_path, tool, caplog
):
    scan = series(tmp_path / "scan", **attributes)
    export = save_result(tmp_path / "result", scan, labels, lambda scan: scan.voxels * 0)
    caplog.clear()
    with (
        caplog.at_level(logging.INFO),
        warnings.catch_warnings(record=True, action="always") as heard,
    ):
        export("dicom_sr")
    assert_valid(export("dicom_sr"), tool)
    assert "secret" not in (caplog.text + str([str(w.message) for w in heard])).lower()
    assert_valid(export("dicom_seg"), tool)
    assert not pydicom.dcmread(export("dicom_seg")).pixel_array.any()


def test_other_scans_have_no_dicom_results(tmp_path):
    export = save_result(tmp_path / "result", nifti(tmp_path / "a.nii"), BOXES, by_brightness)
    with pytest.raises(Refused, match="DICOM slices"):
        export("dicom_seg")
