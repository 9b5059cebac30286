"""A search must give the exhaustive mask from a fraction of the windows."""

from dataclasses import dataclass

import numpy as np
import pytest

from model.inference import search
from model.inference.predict import predict_labels, predict_sparsely
from model.inference.prepare import prepare
from model.inference.recipe import CtNormalisation, Recipe
from model.inference.shifted import shifted_windows
from model.inference.windows import place_windows
from tests.model.inference.engines import Toy, thresholds

CT = (CtNormalisation(mean=200, sd=300, low=-1000, high=1000),)
GROUPS = [[1], [2], [1, 2]]


@dataclass
class Counting(Toy):
    windows: int = 0

    def __call__(self, windows):
        self.windows += len(windows)
        return super().__call__(windows)


def body(seed, shape=(90, 100, 110)):
    """Air around tissue, with a winding vessel and a lesion of a few voxels somewhere else."""
    rng = np.random.default_rng(seed)
    hu = np.full(shape, -1000, np.int16)
    hu[:, 15:-15, 15:-15] = rng.normal(-100, 10, hu[:, 15:-15, 15:-15].shape)
    for z in range(shape[0]):
        y, x = int(40 + 12 * np.sin(z / 11 + seed)), 25 + z // 3
        hu[z, y : y + 4, x : x + 4] = 400
    lesion = rng.integers((0, 60, 70), (shape[0] - 3, 80, 90))
    hu[*(slice(at, at + 3) for at in lesion)] = 900
    return hu, tuple(lesion + 1)


def both(hu, recipe, spacing=(1, 1, 1), **options):
    prepared, engine = prepare([hu], spacing, recipe, "cpu"), Counting(thresholds)
    sparse = predict_sparsely(engine, prepared, recipe, groups=GROUPS, **options)
    share = engine.windows / len(place_windows(prepared.grid.shape, recipe))
    return sparse, predict_labels(engine, prepared, recipe, groups=GROUPS), share


@pytest.mark.parametrize(
    ("seed", "changes", "spacing"),
    [
        (0, {}, (1, 1, 1)),
        (1, {"windowing": "monai"}, (1.3, 0.8, 0.9)),
        (2, {"transpose": (2, 0, 1)}, (0.7, 1.2, 1)),
        (3, {"mirror_axes": (2,), "windowing": "monai"}, (1, 1, 1)),
        (4, {"mirror_axes": (0,), "window": (112, 16, 16)}, (1, 1, 1)),
    ],
)
def test_the_mask_is_the_exhaustive_one_small_lesion_included(seed, changes, spacing):
    hu, lesion = body(seed)
    recipe = Recipe(**{"spacing_mm": (1, 1, 1), "normalisation": CT, "window": (16,) * 3} | changes)
    sparse, exhaustive, share = both(hu, recipe, spacing)
    assert sparse.labels[lesion] == 2
    np.testing.assert_array_equal(sparse.labels, exhaustive.labels)
    np.testing.assert_allclose(sparse.uncertainty, exhaustive.uncertainty.astype(int), atol=1)
    np.testing.assert_allclose(sparse.ranges, exhaustive.ranges, atol=1)
    assert share < 1 / 3


def test_one_seed_is_followed_both_ways_to_the_ends_and_no_further():
    hu, lesion = body(0)
    guide = search.Guide(np.argwhere(hu == 400)[700:701], lambda found: np.ones(len(found), bool))
    sparse, exhaustive, share = both(hu, Recipe((1, 1, 1), CT, (16, 16, 16)), guide=guide)
    np.testing.assert_array_equal(sparse.labels == 1, exhaustive.labels == 1)
    assert (sparse.labels[lesion], exhaustive.labels[lesion]) == (0, 2)
    assert share < 0.08


def test_air_takes_no_window_and_gives_an_empty_mask():
    air = np.random.default_rng(0).normal(-1000, 15, (40, 40, 40)).astype(np.int16)
    sparse, _, share = both(air, Recipe((1, 1, 1), CT, (16, 16, 16)))
    assert share == 0
    assert not sparse.labels.any()
    assert sparse.ranges == [(0, 0)] * 3


def test_labels_everywhere_outgrow_the_kept_logits_and_give_the_same_mask(monkeypatch):
    monkeypatch.setattr(search, "KEPT_BYTES", 10**6)
    hu = np.random.default_rng(0).normal(300, 300, (60, 60, 60)).astype(np.int16)
    shares = []
    sparse, exhaustive, share = both(
        hu, Recipe((1, 1, 1), CT, (16, 16, 16)), progress=shares.append
    )
    np.testing.assert_array_equal(sparse.labels, exhaustive.labels)
    assert share < 1.2
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_shifted_windows_are_others_and_cover_the_mask(seed):
    recipe, spacing = Recipe((1, 1, 1), CT, (16, 16, 16), transpose=(1, 2, 0)), (1.2, 0.9, 1)
    prepared, engine = prepare([body(seed)[0]], spacing, recipe, "cpu"), Toy(thresholds)
    labels = predict_labels(engine, prepared, recipe).labels
    shifted = shifted_windows(labels, spacing, prepared.grid, recipe)
    usual = set(place_windows(prepared.grid.shape, recipe))
    assert len(usual & set(shifted.windows)) <= 1 < len(shifted.windows) < 25
    again = predict_labels(engine, prepared, recipe, selection=shifted).labels
    np.testing.assert_array_equal(again, labels)
