import nibabel
import numpy as np
import pytest

from model.card import TrainingData
from model.scans.scan import Scan
from model.scans.volume import Volume
from model.suitability import unlike_training
from tests.model.tiny import tiny_card

TRAINED = TrainingData(
    spacing_range_mm=((2, 0.5, 0.5), (3, 1, 1)), extent_range_mm=((30, 15, 15), (70, 30, 30))
)
CT = np.pad(np.full((12, 12, 12), 250, np.int16), 4, constant_values=-1000)


def warnings(voxels=CT, spacing_xyz_mm=(1, 1, 3), affine=None, **card):
    affine = np.diag([*spacing_xyz_mm, 1.0]) if affine is None else affine
    card = tiny_card(**{"training_data": TRAINED} | card)
    return unlike_training(Scan((Volume(voxels, affine),)), card, voxels == voxels.max())


def test_a_scan_like_the_training_data_gets_no_warning_however_it_is_stored():
    assert warnings() == []
    assert warnings(affine=np.diag([1.0, 1, 3, 1])[:, [2, 0, 1, 3]]) == []


@pytest.mark.parametrize(
    ("unlike", "message"),
    [
        ({"spacing_xyz_mm": (1, 1, 5)}, "voxels are 1 × 1 × 5 mm"),
        ({"spacing_xyz_mm": (1, 1, 0.9)}, "unlike the training data's 0.5 × 0.5 × 2 to 1 × 1 × 3"),
        ({"voxels": np.tile(CT, (1, 1, 4))}, "covers 80 × 20 × 60 mm"),
        ({"voxels": CT + 1024}, "Hounsfield"),
        ({"voxels": CT / 1000}, "Hounsfield"),
        ({"voxels": np.where(CT > 0, 700, CT)}, "average 700 HU"),
        ({"modality": "MR"}, "looks like a CT"),
        ({"training_data": TrainingData()}, "unlike the training data's 1 × 1 × 1 mm"),
    ],
)
def test_each_difference_gets_one_warning(unlike, message):
    (warning,) = warnings(**unlike)
    assert message in warning


@pytest.mark.parametrize(
    ("pattern", "modality", "other"),
    [("scans/*.nii.gz", "CT", "MR"), ("*/imagesTs/*00[2-9]*.nii.gz", "MR", "CT")],
)
def test_real_scans_are_told_apart(shared, pattern, modality, other):
    paths = list((shared / "data").glob(pattern))
    assert len(paths) >= 4
    for path in paths:
        voxels = np.asarray(nibabel.load(path).dataobj)
        assert not any("CT" in warning for warning in warnings(voxels, modality=modality)), path
        assert any("CT" in warning for warning in warnings(voxels, modality=other)), path
