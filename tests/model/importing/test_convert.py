import json

import numpy as np
import pytest
import torch

from model.errors import Refused
from model.folder import find_model
from model.importing.convert import import_checkpoint
from model.inference.recipe import CtNormalisation, Recipe, ZScore
from model.loading import load_network
from model.report.measure import measure
from model.scans.scan import Scan
from model.scans.volume import Volume
from tests.model.importing.files import network, plans, weights, write_checkpoint, write_pickle

CT = CtNormalisation(300, 150, -20, 700)
NNUNET = {"crop_ct": True, "normalise_first": False, "transposed_export_spacing": True}


def assert_same_network(folder, preset):
    imported, original = load_network(folder), network(preset)
    assert imported.config == original.config
    torch.testing.assert_close(imported.state_dict(), original.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("preset", "labels", "scheme", "window", "orientation", "mirror"),
    [
        ("carotid", 2, CT, (128, 128, 128), "axial", ()),
        ("amos", 15, CT, (64, 160, 160), "axial", ()),
        ("acdc", 3, ZScore(masked=True), (16, 160, 160), "stored", (0, 1, 2)),
    ],
)
def test_nnunet_checkpoints(tmp_path, preset, labels, scheme, window, orientation, mirror):
    checkpoint = write_checkpoint(tmp_path, weights(preset))
    write_pickle(tmp_path / "plans.pkl", plans(labels, "CT" if scheme == CT else "nonCT"))
    import_checkpoint(checkpoint, preset, tmp_path / "out")
    folder = find_model(tmp_path / "out")
    assert_same_network(folder, preset)
    assert folder.card.recipe == Recipe(
        (2, 0.5, 0.75), (scheme,), window, orientation, (2, 0, 1), mirror, **NNUNET
    )
    assert folder.card.is_carotid == (preset == "carotid")
    text = (folder.path / "model.json").read_text()
    assert "Jane" not in text
    assert str(tmp_path) not in text


@pytest.mark.parametrize("wrap", ["bare", "prefix", "entry"])
def test_brats(tmp_path, wrap):
    state = weights("brats", "module." if wrap == "prefix" else "")
    torch.save({"module": state} if wrap == "entry" else state, tmp_path / "best.pt")
    card = import_checkpoint(tmp_path / "best.pt", "brats", tmp_path / "out")
    assert_same_network(find_model(tmp_path / "out"), "brats")
    assert [channel.name for channel in card.channels] == ["t2w", "t2f", "t1n", "t1c"]
    assert card.labels == {1: "necrotic_core", 2: "oedema", 3: "enhancing"}
    assert set(card.regions.values()) == {(1, 2, 3), (1, 3), (3,)}
    assert (card.recipe.windowing, card.recipe.mirror_axes) == ("monai", (0, 1, 2))


def test_acdc_without_plans_is_marked_approximate(tmp_path):
    card = import_checkpoint(write_checkpoint(tmp_path, weights("acdc")), "acdc", tmp_path / "out")
    assert card.recipe.spacing_mm == (6.35, 1.52, 1.52)
    assert "approximate" in card.description

    stored = card.model_dump(mode="json", exclude={"warnings"}) | {"format": 1}
    for text in (card.model_dump_json(), json.dumps(stored)):
        (tmp_path / "out/model.json").write_text(text)
        volume = Volume(np.ones((4, 4, 4), np.uint8), np.eye(4))
        report = measure(volume, Scan((volume,)), find_model(tmp_path / "out"))
        assert "approximate spacing" in report.warnings[0]


@pytest.fixture(scope="module")
def carotid(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("carotid"), weights("carotid"))


def test_explicit_values_are_transposed_as_the_planner_would(carotid, tmp_path):
    values = {"spacing_zyx_mm": (0.5, 0.6, 2), "ct_statistics": (300, 150, -20, 700)}
    recipe = import_checkpoint(carotid, "carotid", tmp_path, **values).recipe
    assert (recipe.spacing_mm, recipe.transpose) == ((2, 0.5, 0.6), (2, 0, 1))
    assert recipe.normalisation == (CT,)
    with pytest.raises(Refused, match="already holds a model"):
        import_checkpoint(carotid, "carotid", tmp_path, **values)


@pytest.mark.parametrize(
    ("preset", "values", "message"),
    [
        ("carotid", {}, "give --plans, or both --spacing and --ct-statistics"),
        ("carotid", {"spacing_zyx_mm": (1, 1, 1)}, "also needs --ct-statistics"),
        ("carotid", {"ct_statistics": (1, 1, 0, 2)}, "needs --spacing"),
        ("carotid", {"spacing_zyx_mm": (1, 1, 1), "ct_statistics": (1, 0, 0, 2)}, "SD above 0"),
        ("brats", {}, "1 channels and 2 labels, but preset brats has 4 and 3"),
        ("acdc", {}, "1 channels and 2 labels, but preset acdc has 1 and 3"),
    ],
)
def test_what_is_missing_is_named_and_nothing_is_written(
    carotid, tmp_path, preset, values, message
):
    with pytest.raises(Refused, match=message):
        import_checkpoint(carotid, preset, tmp_path / "out", **values)
    assert not (tmp_path / "out").exists()
