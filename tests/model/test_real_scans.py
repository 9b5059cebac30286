"""The bundled hippocampus model on real MRI. Nothing here needs SimpleITK."""

import nibabel
import numpy as np
import pytest

from model import Segmenter
from model.suitability import unlike_training
from model.train.evaluate.metrics import dice


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter.load("hippocampus", device="cpu")


@pytest.fixture(scope="module")
def scans(shared):
    return sorted((shared / "data" / "hippocampus" / "imagesTs").glob("hippocampus_*"))[:3]


@pytest.mark.gpu
def test_a_gpu_gives_the_cpus_masks_and_volumes(segmenter, scans):
    on_gpu = Segmenter.load("hippocampus", device="cuda")
    for scan in scans:
        ours, expected = on_gpu.segment(scan), segmenter.segment(scan)
        for value in expected.report.model.labels:
            assert dice(*(r.mask_volume.voxels == value for r in (ours, expected))) >= 0.99
        assert ours.volumes_ml == pytest.approx(expected.volumes_ml, rel=0.005)


def test_errors_gather_where_the_map_is_unsure(segmenter, scans):
    for scan in scans:
        result = segmenter.segment(scan)
        truth = nibabel.load(scan.parents[1] / "labelsTs" / scan.name).get_fdata().T
        wrong, doubt = result.mask_volume.voxels != truth, result.uncertainty_volume.voxels
        assert np.mean(wrong[doubt >= 128]) > 0.25
        assert np.mean(wrong[doubt == 0]) < 0.01
        assert result.report.warnings == []


def test_a_whole_ct_is_unlike_its_training_data_in_every_way(segmenter, shared):
    scan = segmenter.read(shared / "data" / "scans" / "abdomen_ct_small.nii.gz").scan
    nothing = np.zeros(scan.volume.voxels.shape, bool)
    spacing, extent, modality = unlike_training(scan, segmenter.folder.card, nothing)
    assert "voxels are 3 × 3 × 3 mm" in spacing
    assert "covers 366 × 303 × 90 mm" in extent
    assert "looks like a CT" in modality
