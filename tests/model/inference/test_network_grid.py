from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import find_objects

from model.errors import Refused
from model.inference.network_grid import crop_box, plan_grid
from model.inference.recipe import CtNormalisation, Recipe, ZScore
from model.scans.limits import TooLarge

RECIPE = Recipe((1, 1, 1), (ZScore(),), (16, 16, 16))


@pytest.mark.parametrize("seed", range(20))
def test_the_box_holds_every_channels_signal(seed):
    random = np.random.default_rng(seed)
    channels = np.zeros((2, *random.integers(1, 12, 3)), np.float32)
    channels.flat[random.integers(0, channels.size, 3)] = [-1, 1e-30, 5]
    expected = find_objects(channels.any(axis=0).astype(int))[0]
    channels[(channels == 0) & (random.random(channels.shape) < 0.1)] = np.nan
    assert crop_box(list(channels)) == expected


def test_an_all_zero_scan_is_refused():
    with pytest.raises(Refused, match="every voxel is zero"):
        crop_box([np.zeros((3, 4, 5))])


def test_cropping_a_ct_reads_only_its_faces():
    """A view of 8 billion voxels that takes no memory; a mask of it would."""
    assert crop_box([np.broadcast_to(np.int16(-1000), (2000,) * 3)]) == (slice(0, 2000),) * 3


def test_water_around_a_ct_is_kept():
    voxels = np.pad(np.full((2, 2, 2), 300), 3)
    recipe = replace(RECIPE, normalisation=(CtNormalisation(0, 1, -1, 1),))
    assert plan_grid([voxels], (1, 1, 1), recipe).shape == (8, 8, 8)
    assert plan_grid([voxels], (1, 1, 1), replace(recipe, crop_ct=True)).shape == (2, 2, 2)


@pytest.mark.parametrize("spacing_mm", [(190, 190, 190), (0.01, 190, 190)])
def test_a_grid_past_the_limit_is_refused_even_if_padding_takes_it_there(spacing_mm):
    with pytest.raises(TooLarge, match="at the model's spacing"):
        plan_grid([np.ones((2, 100, 100), np.uint8)], spacing_mm, RECIPE)


@pytest.mark.parametrize("spacing_mm", [(2.1, 0.7, 0.7), (3.3, 3.3, 0.7), (5, 0.7, 0.9)])
def test_the_precision_a_spacing_was_saved_in_decides_nothing(spacing_mm):
    voxels = np.ones((5, 5, 15))
    grids = [
        plan_grid([voxels], np.multiply(spacing_mm, 1 + error).tolist(), RECIPE)
        for error in 1e-7 * np.array([[0, 0, 0], [1, -1, -1], [-1, 1, 1]])
    ]
    assert grids[0] == grids[1] == grids[2]
