import numpy as np
import pytest

from model import Refused
from model.folder import find_model, save_model
from model.report.measure import EMPTY_WARNING, add_ranges, measure, remeasure
from model.report.schema import Report
from model.scans.scan import Scan
from model.scans.volume import Volume
from tests.model.tiny import tiny_card

# Sheared: a voxel holds 2 cubic millimetres, though its sides multiply to more.
AFFINE = np.array([[1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 2, 0], [0, 0, 0, 1.0]])
HU = np.pad(np.full((8, 8, 8), 200, np.int16), 1, constant_values=-1000)
SCAN = Scan((Volume(HU, AFFINE),), warnings=("Repaired.",))


def mask(*counts):
    """That many voxels of the values 1, 2 and so on."""
    values = np.repeat(np.arange(1, len(counts) + 1), counts)
    voxels = np.zeros(HU.shape, np.uint8)
    voxels[1:-1, 1:-1, 1:-1].flat[: len(values)] = values
    return Volume(voxels, AFFINE)


@pytest.fixture(params=[{1: "vessel", 2: "plaque"}, {1: "a", 2: "b"}], ids=["carotid", "other"])
def folder(tmp_path, request):
    save_model(tmp_path, tiny_card(labels=request.param, regions={"both": (1, 2)}), {})
    return find_model(tmp_path)


def test_volumes_count_voxels_of_their_true_size(folder):
    report = measure(mask(30, 5), SCAN, folder)
    assert list(report.volumes_ml.values()) == [0.06, 0.01, 0.07]
    assert (report.carotid is not None) == folder.card.is_carotid
    assert report.warnings == ["Repaired.", *(report.carotid.warnings if report.carotid else [])]
    assert Report.model_validate_json(report.model_dump_json()) == report


def test_remeasuring_an_edited_mask_equals_measuring_it(folder):
    before = measure(mask(0, 0), SCAN, folder)
    assert EMPTY_WARNING in before.warnings
    add_ranges(before, [(0, 9)] * 3, 0.002)
    assert remeasure(before, mask(30, 5), SCAN) == measure(mask(30, 5), SCAN, folder)


def test_a_range_always_holds_its_volume_and_the_score_is_its_labels_mean_width(folder):
    report = measure(mask(30, 5), SCAN, folder)
    add_ranges(report, [(20, 40), (0, 3), (25, 50)], 0.002)
    assert list(report.volume_ranges_ml.values()) == [(0.04, 0.08), (0, 0.01), (0.05, 0.1)]
    assert report.uncertainty_score == 0.75


def test_a_value_that_is_no_label_is_refused(folder):
    with pytest.raises(Refused, match="holds the value 3, but the model's labels are 1 "):
        measure(mask(30, 5, 1), SCAN, folder)
