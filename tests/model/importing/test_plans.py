import json

import numpy as np
import pytest

from model.errors import Refused
from model.importing.plans import find_plans, read_plans
from model.importing.unpickle import MAX_MEGABYTES
from model.inference.recipe import CtNormalisation
from tests.model.importing.files import Touches, plans, write_pickle


@pytest.mark.parametrize("name", ["plans.pkl", "model_final_checkpoint.model.pkl"])
def test_files_from_the_authors_planner(shared, name):
    folder = shared / "pipeline/cases/checkpoint"
    expected = json.loads((folder / "expected.json").read_text())
    found = read_plans(folder / name, "carotid")
    assert list(found.spacing_mm) == expected["current_spacing"]
    assert list(found.transpose) == expected["transpose_forward"]
    assert found.normalisation == CtNormalisation(*expected["ct_stats"], masked=False)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_every_protocol_gives_the_highest_stage(tmp_path, protocol):
    found = read_plans(write_pickle(tmp_path / "plans.pkl", plans(), protocol), "carotid")
    assert (found.spacing_mm, found.transpose) == ((2, 0.5, 0.75), (2, 0, 1))
    assert found.normalisation == CtNormalisation(300, 150, -20, 700)


def test_the_sidecar_comes_first_and_a_damaged_one_is_passed_over(tmp_path):
    checkpoint = tmp_path / "fold_0" / "best.model"
    checkpoint.parent.mkdir()
    assert find_plans(checkpoint, "carotid") is None
    write_pickle(tmp_path / "plans.pkl", plans())
    sidecar = write_pickle(checkpoint.with_name("best.model.pkl"), {"plans": plans()})
    assert find_plans(checkpoint, "carotid").source == "from best.model.pkl"
    sidecar.write_bytes(sidecar.read_bytes()[:50])
    assert find_plans(checkpoint, "carotid").source == "from plans.pkl"
    (tmp_path / "plans.pkl").unlink()
    with pytest.raises(Refused, match=r"best\.model\.pkl is damaged"):
        find_plans(checkpoint, "carotid")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], "holds no plans"),
        ({"plans": None}, "holds no plans"),
        ({}, "lack plans_per_stage"),
        (plans(labels=15), "15 labels, but preset carotid has 1 and 2"),
        (plans(scheme="CT2"), "unsupported normalization_schemes"),
        (plans(preprocessor_name="Other"), "unsupported preprocessor_name"),
        (plans(segmentation_export_params={"order": 0}), "unsupported segmentation_export"),
        (plans(transpose_forward=[0, 0, 1]), "unsupported transpose_forward"),
        (plans(dataset_properties={"intensityproperties": None}), "lack CT intensity"),
        (plans(dataset_properties={"intensityproperties": {0: {"mean": 1}}}), "lack sd"),
        (plans(plans_per_stage={0: {"current_spacing": [1, np.nan, 1]}}), "current_spacing"),
        (plans(extra=np.array([{}], object)), "array of type object"),
    ],
)
def test_unusable_plans_name_their_fault(tmp_path, content, message):
    with pytest.raises(Refused, match=message):
        read_plans(write_pickle(tmp_path / "plans.pkl", content), "carotid")


def test_code_in_plans_is_not_run(tmp_path):
    path = write_pickle(tmp_path / "plans.pkl", plans(extra=Touches(tmp_path / "ran")))
    with pytest.raises(Refused, match=r"pathlib.*not plain data"):
        read_plans(path, "carotid")
    assert not (tmp_path / "ran").exists()


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "plans.pkl").open("wb") as file:
        file.truncate(MAX_MEGABYTES * 2**20 + 1)
    with pytest.raises(Refused, match="too large"):
        read_plans(tmp_path / "plans.pkl", "carotid")
