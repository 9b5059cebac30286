"""The authors' own functions gave these answers."""

import json

import numpy as np
import pytest
import torch

from model.inference.prepare import prepare, prepare_labels
from model.inference.recipe import CtNormalisation, Recipe, ZScore
from model.inference.restore import restore
from model.inference.sliding import slide
from model.inference.windows import gaussian, window_starts
from tests.model.inference.engines import Toy

CPU = torch.device("cpu")
WINDOWINGS = {"A": "nnunet", "B": "monai"}
CASES = [
    "ct_isotropic",
    "ct_separate_z",
    "ct_target_anisotropic",
    "ct_transposed",
    "ct_transposed_quirk",
    "mr_masked",
    "mr_unmasked",
]


@pytest.fixture
def cases(shared):
    return shared / "pipeline" / "cases"


def prepared_case(case, quirk=True):
    masked = bool(case["use_mask"])
    if case["scheme"] == "CT":
        scheme = CtNormalisation(*case["ct_stats"].tolist(), masked=masked)
    else:
        scheme = ZScore(masked=masked)
    recipe = Recipe(
        tuple(case["target_spacing"].tolist()),
        (scheme,) * len(case["image"]),
        (8, 8, 8),
        transpose=tuple(case["transpose_forward"].tolist()),
        crop_ct=True,
        normalise_first=False,
        transposed_export_spacing=quirk,
    )
    return prepare(list(case["image"]), case["spacing"].tolist(), recipe, CPU)


def exported(case, prepared):
    probabilities = torch.from_numpy(case["probabilities"]).float()
    return restore(probabilities.split(2, dim=1), prepared.grid, CPU).labels


@pytest.mark.parametrize("name", CASES)
def test_nnunet_preprocessing_and_export(cases, name):
    case = np.load(cases / f"pre_{name}.npz")
    prepared = prepared_case(case)
    assert [[span.start, span.stop] for span in prepared.grid.box] == case["bbox"].tolist()
    np.testing.assert_allclose(prepared.image, case["preprocessed"], rtol=0, atol=1e-4)
    if case["use_mask"]:
        np.testing.assert_array_equal(prepared.image.any(0), case["inside"])
    labels = prepare_labels(case["label"], prepared).numpy()
    assert np.mean(labels != case["label_resampled"].clip(0)) <= 1e-3
    assert np.mean(exported(case, prepared) != case["mask"]) <= 1e-3


def test_the_export_quirk_is_for_imported_models_only(cases):
    case = np.load(cases / "pre_ct_transposed_quirk.npz")
    assert np.sum(exported(case, prepared_case(case, quirk=False)) != case["mask"]) == 718


def test_brats_preprocessing_and_export(cases):
    case = np.load(cases / "pre_brats.npz")
    recipe = Recipe((1, 1, 1), (ZScore(),) * 4, (8, 8, 8), separate_z=False, windowing="monai")
    prepared = prepare(list(case["image"]), case["spacing"].tolist(), recipe, CPU)
    assert [[span.start, span.stop] for span in prepared.grid.box] == case["bbox"].tolist()
    np.testing.assert_allclose(prepared.image, case["preprocessed"], rtol=0, atol=1e-4)
    logits = torch.from_numpy(case["logits"]).float()
    labels = restore([logits], prepared.grid, CPU, logits=True).labels
    assert np.mean(labels != case["mask"]) <= 1e-3


@pytest.mark.parametrize(("letter", "windowing"), WINDOWINGS.items())
def test_window_starts_and_weights(cases, letter, windowing):
    expected = json.loads((cases / "windows.json").read_text())
    for row in expected["starts"]:
        assert window_starts(row["size"], row["patch"], windowing) == row[letter]
    for row in expected["gaussian"]:
        recipe = Recipe((1, 1, 1), (), tuple(row["patch"]), windowing=windowing)
        weight = gaussian(recipe, CPU)[tuple(row["index"])].item()
        assert weight == pytest.approx(row[letter], rel=1e-4, abs=0)


@pytest.mark.parametrize("name", ["A_plain", "A_mirrored", "B_mirrored"])
def test_sliding_window(cases, name):
    case = np.load(cases / "sliding.npz")
    image, weight, bias = (torch.from_numpy(case[key]) for key in ("image", "weight", "bias"))
    recipe = Recipe(
        (1, 1, 1),
        (),
        tuple(case["patch"].tolist()),
        mirror_axes=(0, 1, 2) if name.endswith("mirrored") else (),
        windowing=WINDOWINGS[name[0]],
    )
    engine = Toy(lambda windows: torch.conv3d(windows, weight, bias, padding=1))
    blended = torch.cat(list(slide(engine, image, recipe)), dim=1)
    np.testing.assert_allclose(blended, case[name], rtol=0, atol=1e-5)
