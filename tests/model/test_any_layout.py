"""One anatomy, in any axis order, flip and format, gives one mask in patient space."""

from itertools import permutations, product

import numpy as np
import pytest
import SimpleITK as sitk

from model import Segmenter
from tests.model.images import blobs, write_dicom
from tests.model.tiny import tiny_model

CODES = ["".join(code) for axes in permutations(["LR", "PA", "SI"]) for code in product(*axes)]
FORMATS = ["nii.gz", "dicom", "nrrd", "mha", "memory"]
LABELS = {1: "first", 2: "second"}


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    return Segmenter.load(tiny_model(tmp_path_factory.mktemp("model"), labels=LABELS), device="cpu")


@pytest.fixture(scope="module", params=["thin", "thick and oblique"])
def anatomy(request):
    """Both are resampled and padded. 35 x 0.7 mm falls on a tie, and two windows are needed."""
    if request.param == "thin":
        return blobs((25, 35, 41), (0.9, 0.7, 1.25))
    image = blobs((9, 26, 30), (0.9, 0.9, 4))
    image.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.3, -0.1, 0.2).GetMatrix())
    return image


@pytest.fixture(scope="module")
def expected(segmenter, anatomy):
    result = segmenter.segment(anatomy)
    assert min(result.volumes_ml.values()) > 0.1
    return result


def saved(image, kind, folder):
    if kind == "memory":
        return image
    if kind == "dicom":
        return write_dicom(image, folder / "series")
    sitk.WriteImage(image, folder / f"scan.{kind}")
    return folder / f"scan.{kind}"


def in_patient_space(image, anatomy):
    placed = sitk.Resample(
        image, anatomy, interpolator=sitk.sitkNearestNeighbor, defaultPixelValue=99
    )
    return sitk.GetArrayFromImage(placed).astype(int)


@pytest.mark.parametrize("code", CODES)
def test_same_mask_and_volumes(segmenter, anatomy, expected, code, tmp_path):
    kind = FORMATS[(CODES.index(code) + anatomy.GetDepth()) % len(FORMATS)]
    result = segmenter.segment(saved(sitk.DICOMOrient(anatomy, code), kind, tmp_path))
    result.save(tmp_path / "out")

    mask = in_patient_space(sitk.ReadImage(tmp_path / "out" / "mask.nii.gz"), anatomy)
    np.testing.assert_array_equal(mask, expected.mask_volume.voxels)
    uncertainty = in_patient_space(result.uncertainty, anatomy)
    np.testing.assert_array_equal(uncertainty, expected.uncertainty_volume.voxels)
    assert result.volumes_ml == pytest.approx(expected.volumes_ml, rel=1e-5)
    assert result.report.warnings == expected.report.warnings


def test_the_network_itself_is_not_indifferent_to_a_flip(anatomy, expected, tmp_path):
    model = tiny_model(tmp_path, labels=LABELS, recipe={"orientation": "stored"})
    flipped = Segmenter.load(model, device="cpu").segment(sitk.DICOMOrient(anatomy, "RPS"))
    assert np.mean(in_patient_space(flipped.mask, anatomy) != expected.mask_volume.voxels) > 0.1
