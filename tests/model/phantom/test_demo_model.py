"""The bundled carotid model, on phantoms that it has not seen and on scans with no carotid."""

import numpy as np
import pytest

from app.api.demo import SAMPLE_SEED
from model import Segmenter
from model.folder import BUNDLED_DIR
from model.phantom.make import make_phantom
from model.scans.itk import to_image
from model.train.evaluate.metrics import dice


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter.load("carotid-demo", device="cpu")


def test_its_folder_is_small():
    assert sum(f.stat().st_size for f in BUNDLED_DIR.glob("carotid-demo/**/*.*")) < 10e6


def test_it_grades_both_carotids_of_the_demos_sample(segmenter):
    phantom = make_phantom(SAMPLE_SEED)
    result = segmenter.segment(to_image(phantom.scan))
    assert result.report.model.synthetic
    assert dice(result.mask_volume.voxels == 1, phantom.labels.voxels == 1) >= 0.85
    for name in ("left", "right"):
        true_percent = getattr(phantom.truth, name).stenosis_nascet_percent
        side = getattr(result.report.carotid, name)
        assert side.stenosis_nascet_percent == pytest.approx(true_percent, abs=10)


def test_a_whole_neck_keeps_the_scores_that_these_weights_have(segmenter):
    phantom = make_phantom(0, "wide", voxel_mm=1)
    found, true = segmenter.segment(to_image(phantom.scan)).mask_volume, phantom.labels.voxels > 0
    assert dice(found.voxels > 0, true) == pytest.approx(0.849, abs=0.01)
    look_alikes = phantom.locator_labels.voxels > 1
    stray_ml = np.count_nonzero(found.voxels[look_alikes]) * found.voxel_ml
    assert stray_ml == pytest.approx(0.97, abs=0.1)


@pytest.mark.parametrize("name", ["abdomen_ct_small", "head_neck_ct"])
def test_a_scan_without_carotids_gets_no_figure_and_a_reason(segmenter, shared, name):
    report = segmenter.segment(shared / "data" / "scans" / f"{name}.nii.gz").report
    for side in report.carotid.sides.values():
        assert side.stenosis_nascet_percent is side.plaque_volume_ml is None
    assert report.carotid.warnings
