import json
from concurrent.futures import ThreadPoolExecutor

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import torch

from model import Refused, Segmenter
from model.report.measure import SYNTHETIC_WARNING
from tests.model.images import blobs, write_dicom
from tests.model.tiny import tiny_model

LABELS = {2: "two", 300: "many"}


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny_model(folder, labels=LABELS, regions={"both": (2, 300)}, synthetic=True)
    return Segmenter.load(folder, device="cpu")


@pytest.fixture(scope="module")
def result(segmenter):
    return segmenter.segment(blobs(spacing_xyz_mm=(0.8, 1, 1.5)))


def test_volumes_are_the_masks_and_lie_in_their_ranges(result):
    shapes = sitk.LabelShapeStatisticsImageFilter()
    shapes.Execute(result.mask)
    expected = {LABELS[value]: shapes.GetPhysicalSize(value) / 1000 for value in shapes.GetLabels()}
    assert result.volumes_ml == pytest.approx(expected | {"both": sum(expected.values())})
    for name, (low, high) in result.report.volume_ranges_ml.items():
        assert low < result.volumes_ml[name] < high
    assert result.report.volume_ranges_ml.keys() == result.volumes_ml.keys()


def test_a_niftis_mask_has_its_shape_and_affine(segmenter, tmp_path):
    affine = np.array([[0, -1.2, 0.1, 9], [0.9, 0, 0, -4], [0, 0, 2, 7], [0, 0, 0, 1]])
    scan = nibabel.Nifti1Image(sitk.GetArrayFromImage(blobs()), affine)
    scan.to_filename(tmp_path / "scan.nii")
    segmenter.segment(str(tmp_path / "scan.nii")).save(str(tmp_path / "out"))
    for name in ("mask", "uncertainty"):
        saved = nibabel.load(tmp_path / "out" / f"{name}.nii.gz")
        assert saved.shape == scan.shape
        np.testing.assert_allclose(saved.affine, affine, atol=1e-6)


def test_a_synthetic_model_says_so_in_every_output(result, tmp_path):
    result.save(tmp_path)
    sitk.WriteImage(result.mask, tmp_path / "own.nii.gz")
    for name in ("mask", "uncertainty", "own"):
        assert b"SYNTHETIC" in nibabel.load(tmp_path / f"{name}.nii.gz").header["descrip"].item()
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["model"]["synthetic"]
    assert report["warnings"][0] == SYNTHETIC_WARNING
    assert list(report["seconds"]) == ["read", "prepare", "predict", "measure", "write"]


def test_saving_spares_an_existing_mask_unless_told(result, tmp_path):
    (tmp_path / "mask.nii.gz").write_text("corrected")
    with pytest.raises(Refused, match="exists"):
        result.save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["corrected"]
    result.save(tmp_path, overwrite=True)
    assert sitk.Hash(sitk.ReadImage(tmp_path / "mask.nii.gz")) == sitk.Hash(result.mask)


def test_progress_rises_and_a_cancelled_scan_does_not_harm_the_next(segmenter, result):
    heard = []

    def cancel(stage, share):
        heard.append((stage, share))
        if share > 0.1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        segmenter.segment(blobs((80, 64, 64)), progress=cancel)
    stages, shares = zip(*heard, strict=True)
    assert stages == ("read", "prepare", "predict", "predict")
    assert list(shares) == sorted(set(shares))
    assert shares[-1] < 0.5
    with ThreadPoolExecutor(2) as threads:
        again = list(threads.map(segmenter.segment, [blobs(spacing_xyz_mm=(0.8, 1, 1.5))] * 2))
    assert {sitk.Hash(each.mask) for each in again} == {sitk.Hash(result.mask)}


def test_running_out_of_memory_midway_costs_only_time(segmenter, monkeypatch):
    image = blobs((64, 64, 40))
    expected, engine, calls = segmenter.segment(image), type(segmenter.engine), []
    real = engine.__call__

    def fail_once(self, windows):
        calls.append(len(windows))
        if len(calls) == 2:
            raise torch.OutOfMemoryError
        return real(self, windows)

    monkeypatch.setattr(engine, "__call__", fail_once)
    monkeypatch.setattr(segmenter.engine, "batch", 8)
    retried = segmenter.segment(image)
    assert calls == [8, 8, 4, 4, 4, 4, 2]
    assert retried.volumes_ml == pytest.approx(expected.volumes_ml, rel=1e-3)


def test_channels_are_files_by_name_or_images_in_order(tmp_path):
    model = tiny_model(tmp_path / "model", labels={1: "a"}, channels=("t1", "t2"), modality="MR")
    segmenter, t1, t2 = Segmenter.load(model, device="cpu"), blobs(seed=1), blobs(seed=2)
    sitk.WriteImage(t1, tmp_path / "t1.nrrd")
    sitk.WriteImage(t2, tmp_path / "t2.nrrd")
    from_files = segmenter.segment([tmp_path / "t2.nrrd", tmp_path / "t1.nrrd"]).volumes_ml
    assert segmenter.segment([t1, sitk.DICOMOrient(t2, "ASL")]).volumes_ml == from_files
    assert segmenter.segment([t2, t1]).volumes_ml != from_files
    with pytest.raises(Refused, match="one image for each of: t1, t2"):
        segmenter.segment(t1)
    with pytest.raises(Refused, match="not on the first image's grid"):
        segmenter.segment([t1, t2[1:]])


def test_nan_in_an_image_is_air_and_the_image_is_left_alone(segmenter):
    with_nan, with_air = (sitk.Cast(blobs(), sitk.sitkFloat64) for _ in range(2))
    with_nan[:5], with_air[:5] = np.nan, -1000
    result = segmenter.segment(with_nan)
    assert sitk.Hash(result.mask) == sitk.Hash(segmenter.segment(with_air).mask)
    assert "NaN" in result.report.warnings[1]
    assert np.isnan(with_nan[0, 0, 0])


def test_a_contradicting_dicom_modality_is_refused_on_reading(segmenter, tmp_path):
    with pytest.raises(Refused, match="modality is MR, but this model segments CT") as refusal:
        segmenter.read(write_dicom(blobs(), tmp_path / "mr", modality="MR"))
    assert refusal.value.code == "wrong_modality"


@pytest.mark.parametrize(
    ("scan", "message"),
    [
        (np.ones((9, 9, 9)), "paths or as SimpleITK images"),
        (sitk.Image(9, 9, sitk.sitkInt16), "3D"),
        (sitk.Image(9, 9, 9, sitk.sitkInt16), "every voxel is zero"),
        (blobs(spacing_xyz_mm=(150, 150, 150)), "at the model's spacing"),
        ([], "empty"),
    ],
    ids=["array", "2D", "zeros", "huge", "nothing"],
)
def test_what_is_no_scan_is_refused(segmenter, scan, message):
    with pytest.raises(Refused, match=message):
        segmenter.segment(scan)


def test_damaged_weights_and_missing_devices_are_refused(segmenter, tmp_path):
    with pytest.raises(Refused, match="no device 'cuda:99'"):
        Segmenter.load(segmenter.folder.path, device="cuda:99")
    weights = tiny_model(tmp_path) / "model.safetensors"
    for wrong in (weights.read_bytes()[:999], b""):
        weights.write_bytes(wrong)
        with pytest.raises(Refused, match="damaged"):
            Segmenter.load(tmp_path, device="cpu")
