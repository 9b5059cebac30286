"""Random weights label air too, so a mask shows whether the windows of air were run."""

import nibabel
import numpy as np
import pytest

from model import Segmenter
from tests.app.cli.running import succeed
from tests.app.service import running_service
from tests.model.tiny import tiny_model


@pytest.fixture
def model(tmp_path):
    return tiny_model(tmp_path / "models" / "toy", labels={1: "inner", 2: "outer"})


@pytest.fixture
def scan(tmp_path):
    air = np.random.default_rng(0).normal(-1000, 10, (64, 64, 64)).astype(np.int16)
    nibabel.save(nibabel.Nifti1Image(air, np.eye(4)), tmp_path / "air.nii")
    return tmp_path / "air.nii"


def labelled(path):
    return nibabel.load(path).get_fdata().any()


def test_from_python(model, scan):
    segmenter = Segmenter.load(model, device="cpu")
    assert not segmenter.segment(scan).mask_volume.voxels.any()
    assert segmenter.segment(scan, exhaustive=True).mask_volume.voxels.any()


def test_from_the_command_line(model, scan, tmp_path):
    succeed("segment", scan, "--model", model, "--out", tmp_path / "all", "--exhaustive")
    succeed("segment", scan, "--model", model, "--out", tmp_path / "few")
    assert labelled(tmp_path / "all/air/mask.nii.gz")
    assert not labelled(tmp_path / "few/air/mask.nii.gz")


def test_as_a_setting(model, scan, tmp_path):
    with running_service(tmp_path, exhaustive=True) as service:
        job = service.segment(scan, model=model.name)
    assert any(job["result"]["volumes_ml"].values())
