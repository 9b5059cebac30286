import hashlib
import json
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from model import Refused
from model.folder import UnknownModel, find_model, list_models, save_model
from tests.model.tiny import tiny_card

CARD = tiny_card()
STATE = {"weight": np.arange(6, dtype=np.float16).reshape(2, 3).T}


@pytest.fixture
def folder(tmp_path):
    save_model(tmp_path / "mine", CARD, STATE)
    return tmp_path / "mine"


def test_a_saved_model_opens_by_name_folder_or_setting(folder, monkeypatch):
    model = find_model("mine", folder.parent)
    monkeypatch.setenv("BISEGMAMBA_MODELS_DIR", str(folder.parent))
    assert model == find_model(folder) == find_model(str(folder)) == find_model("mine")
    assert (model.name, model.card) == ("mine", CARD)
    weights = folder / "model.safetensors"
    assert model.weights_sha256 == hashlib.sha256(weights.read_bytes()).hexdigest()
    np.testing.assert_array_equal(load_file(weights)["weight"], STATE["weight"])


def test_an_installed_model_hides_a_bundled_one_but_a_stray_folder_does_not(tmp_path, monkeypatch):
    save_model(tmp_path / "hippocampus", CARD, STATE)
    monkeypatch.chdir(tmp_path)
    assert find_model("hippocampus", tmp_path).card == CARD
    assert [model.name for model in list_models(tmp_path)].count("hippocampus") == 1
    assert find_model("hippocampus", tmp_path / "none").card != CARD
    assert find_model("./hippocampus", tmp_path / "none").card == CARD


def test_an_unknown_model_is_told_the_known_ones(folder):
    with pytest.raises(UnknownModel, match=r"no model 'yours' \(available: mine"):
        find_model("yours", folder.parent)


def test_saving_overwrites_only_when_told_and_spares_other_files(folder):
    (folder / "log.csv").write_text("kept")
    with pytest.raises(Refused, match="already holds a model"):
        save_model(folder, tiny_card(synthetic=True), STATE)
    assert not find_model(folder).card.synthetic
    save_model(folder, tiny_card(synthetic=True), STATE, overwrite=True)
    assert find_model(folder).card.synthetic
    assert {path.name for path in folder.iterdir()} == {
        "log.csv",
        "model.json",
        "model.safetensors",
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3, "novelty": 1}, "newer release"),
        ({"labels": {"1": "vessel"}}, "one class per label"),
        ({"regions": {"both": [1, 7]}}, "made of labels"),
        ({"regions": {"vessel": [1]}}, "different names"),
        ({"channels": []}, "needs a channel"),
        ({"recipe": {"window": [33, 32, 32]}}, "multiple of"),
        ({"recipe": {"window": [16, 16, 16]}}, "larger than"),
        ({"recipe": {"spacing_mm": [0, 1, 1]}}, "positive"),
        ({"recipe": {"mirror_axes": [3]}}, "axes 0, 1 and 2"),
        ({"recipe": {"windwo": [32, 32, 32]}}, "recipe.windwo"),
    ],
)
def test_a_faulty_card_is_refused_and_spoils_no_listing(folder, change, message):
    card = CARD.model_dump(mode="json")
    card |= change | {"recipe": card["recipe"] | change.get("recipe", {})}
    (folder / "model.json").write_text(json.dumps(card))
    with pytest.raises(Refused, match=message):
        find_model(folder)
    assert "mine" not in [model.name for model in list_models(folder.parent)]


def test_folders_reports_and_results_need_no_torch():
    code = (
        "import sys, model.report.measure, model.results.result; sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
