"""Finishing slabs early must give what blending the whole volume at once gives."""

from itertools import product

import numpy as np
import pytest
import torch
from monai.inferers import sliding_window_inference

from model.inference.recipe import Recipe
from model.inference.sliding import slide
from model.inference.windows import gaussian, mirrorings, window_starts
from tests.model.inference.engines import Toy

WINDOW = (8, 6, 4)


def random_case(seed, windowing):
    """The volume is long, and shorter than the window on some axes."""
    random, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    image = torch.randn(2, *random.integers(1, (40, 12, 9)), generator=generator)
    weight = torch.randn(3, 2, 3, 3, 3, generator=generator) / 5
    axes = tuple(axis for axis in range(3) if random.random() < 0.4)
    recipe = Recipe((1, 1, 1), (), WINDOW, mirror_axes=axes, windowing=windowing)
    engine = Toy(lambda x: torch.conv3d(x, weight, padding=1), batch=int(random.integers(1, 6)))
    return engine, image, recipe


def mirrored_mean(work, tensor, recipe):
    flips = [[axis - 3 for axis in axes] for axes in mirrorings(recipe)]
    assert len(flips) == 2 ** len(recipe.mirror_axes)
    return sum(work(tensor.flip(axes)).flip(axes) for axes in flips) / len(flips)


@pytest.mark.parametrize("seed", range(15))
def test_monai_windowing_equals_monai(seed):
    engine, image, recipe = random_case(seed, "monai")

    def monai(volume):
        return sliding_window_inference(volume, WINDOW, 4, engine.network, 0.5, "gaussian")

    expected = mirrored_mean(monai, image[None], recipe)[0]
    blended = torch.cat(list(slide(engine, image, recipe)), dim=1)
    np.testing.assert_allclose(blended, expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(15))
def test_nnunet_windowing_equals_a_whole_volume_blend(seed):
    engine, image, recipe = random_case(seed, "nnunet")
    spare = np.maximum(np.subtract(WINDOW, image.shape[1:]), 0)
    padded = torch.tensor(
        np.pad(image, [(0, 0), *zip(spare // 2, spare - spare // 2, strict=True)])
    )
    sums, total = torch.zeros(3, *padded.shape[1:]), torch.zeros(padded.shape[1:])
    weights = gaussian(recipe, "cpu")
    for corner in product(*map(window_starts, total.shape, WINDOW, ["nnunet"] * 3)):
        box = ..., *map(slice, corner, np.add(corner, WINDOW))
        sums[box] += weights * mirrored_mean(
            lambda window: engine.network(window).softmax(0), padded[box], recipe
        )
        total[box] += weights
    expected = (sums / total)[:, *map(slice, spare // 2, spare // 2 + image.shape[1:])]
    blended = torch.cat(list(slide(engine, image, recipe)), dim=1)
    np.testing.assert_allclose(blended, expected, atol=1e-5)


def test_every_window_is_run_in_full_batches_even_on_air():
    batches, shares = [], []
    engine = Toy(lambda windows: batches.append(len(windows)) or windows, batch=4)
    air = torch.full((1, 40, 16, 16), -5.0)
    list(slide(engine, air, Recipe((1, 1, 1), (), (8, 8, 8)), shares.append))
    assert batches == [4] * 20 + [1]  # 9 x 3 x 3 windows
    assert shares == pytest.approx(np.cumsum(batches) / 81)
