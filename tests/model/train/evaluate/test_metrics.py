import json

import numpy as np
import pytest
import torch
from medpy.metric import binary
from monai.metrics import compute_surface_dice
from scipy import ndimage

from model.scans.volume import Volume
from model.train.evaluate.conventions import RULES
from model.train.evaluate.metrics import count_lesions, dice, hd95, surface_dice, surface_distances
from model.train.evaluate.scores import score


def islands(rng, shape):
    """A few boxes with holes, apart, overlapping or against the edge."""
    mask = np.zeros(shape, bool)
    for _ in range(rng.integers(1, 5)):
        corner = rng.integers(shape)
        mask[tuple(map(slice, corner, corner + rng.integers(1, 9, 3)))] = True
        mask &= rng.random(shape) < 0.98
        mask[tuple(corner)] = True
    return mask


@pytest.mark.parametrize("seed", range(60))
def test_random_masks_score_as_in_medpy(seed):
    rng = np.random.default_rng(seed)
    shape, spacing = rng.integers(1, 24, 3), rng.uniform(0.3, 5, 3)
    true = islands(rng, shape)
    predicted = islands(rng, shape) | (true & (seed % 2 == 0))
    assert dice(predicted, true) == pytest.approx(binary.dc(predicted, true), abs=1e-12)
    expected = binary.hd95(predicted, true, spacing)
    assert hd95(surface_distances(predicted, true, spacing)) == pytest.approx(expected, abs=1e-9)

    def overlaps(mask, other):
        groups, count = ndimage.label(mask, np.ones((3, 3, 3)))
        return [other[groups == number].any() for number in range(1, count + 1)]

    found, confirmed = overlaps(true, predicted), overlaps(predicted, true)
    assert count_lesions(predicted, true) == (len(found), sum(found), confirmed.count(False))


@pytest.mark.parametrize("seed", range(10))
def test_surface_dice_is_monais(seed):
    rng = np.random.default_rng(seed)
    true, spacing = islands(rng, (14, 15, 16)), rng.uniform(0.3, 2, 3).tolist()
    predicted = np.roll(true, 1, 0) | islands(rng, true.shape)
    masks = (torch.from_numpy(mask)[None, None] for mask in (predicted, true))
    expected = compute_surface_dice(*masks, [1.5], include_background=True, spacing=spacing)
    found = surface_dice(surface_distances(predicted, true, spacing), 1.5)
    assert found == pytest.approx(expected.item(), abs=1e-6)


@pytest.mark.parametrize("convention", ["carotid", "amos", "acdc", "brats"])
def test_conventions_give_the_authors_numbers(shared, convention):
    cases = json.loads((shared / "pipeline/cases/metrics.json").read_text())
    masks = np.load(shared / "pipeline/cases/metrics.npz")
    for case in cases["cases"]:
        predicted, true = (masks[f"{case['name']}_{kind}"] > 0 for kind in ("pred", "ref"))
        grid = Volume(true, np.diag([*cases["spacing"][::-1], 1]))
        found = score("case", "label", predicted, true, grid, RULES[convention])
        expected = [None if value == "nan" else value for value in case[convention]]
        assert [found.dice, found.hd95] == pytest.approx(expected, abs=1e-5)


def test_empty_masks():
    empty, full = np.zeros((3, 3, 3), bool), np.ones((3, 3, 3), bool)
    assert (dice(empty, empty), dice(empty, full)) == (None, 0)
    for mask in (empty, full):
        distances = surface_distances(mask, empty, (1, 1, 1))
        assert hd95(distances) is surface_dice(distances, 1) is None
    assert count_lesions(empty, empty) == (0, 0, 0)
