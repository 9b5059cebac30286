import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk

from model.report import preview
from model.results.exports import EXPORTS, available
from model.results.saved import read_report
from tests import necks
from tests.app.cohort.files import series, voxels
from tests.model.report.dicom.reading import save_result


def test_previews_share_a_grid_and_the_slicer_file_holds_the_mask(tmp_path, monkeypatch):
    monkeypatch.setattr(preview, "MAX_VOXELS", 500)
    pixels = voxels(0) * 0
    pixels[2:6, 4:10, 12:20] = 700
    scan = series(tmp_path / "scan", pixels=pixels, ImageOrientationPatient=[-1, 0, 0, 0, 1, 0])
    export = save_result(tmp_path / "result", scan, {1: "box"}, lambda scan: scan.voxels > 0)
    offered = available(read_report(tmp_path / "result/report.json"))
    assert offered == [name for name, kind in EXPORTS.items() if kind.needs != "carotid"]

    images = [nibabel.load(export(f"preview_{name}")) for name in ("scan", "mask", "uncertainty")]
    assert [image.get_data_dtype() for image in images] == [np.int16, np.uint8, np.uint8]
    for image in images:
        assert image.shape == (12, 10, 4)
        assert np.array_equal(image.affine, images[0].affine)
        centre_ras_mm = nibabel.affines.apply_affine(image.affine, np.argwhere(image.dataobj)).mean(
            0
        )
        assert np.allclose(centre_ras_mm, (15.5, -6.5, 3.5))

    slicer = sitk.ReadImage(export("seg_nrrd"))
    assert slicer.GetMetaData("Segment0_Name") == "box"
    assert slicer.GetPixel(slicer.TransformPhysicalPointToIndex((-12, 4, 2))) == 1
    assert sitk.GetArrayFromImage(slicer).sum() == 4 * 6 * 8


def test_a_dotted_date_is_exported_as_a_valid_one(tmp_path):
    necks.series(tmp_path / "scan", voxels(0), np.eye(4), StudyDate="2019.03.04")
    export = save_result(tmp_path / "result", tmp_path / "scan", {1: "a"}, lambda s: s.voxels > 0)
    assert pydicom.dcmread(export("dicom_seg")).get_item("StudyDate").value == b"20190304"
