import numpy as np
import pytest
import torch
from skimage.transform import resize

from model.inference.resample import resample, resample_slabs

ORDERS = {"nearest": 0, "linear": 1, "cubic": 3}


def reference(channel, shape, order):
    channel = channel.astype(np.float64)
    return resize(channel, shape, ORDERS[order], mode="edge", anti_aliasing=False)


def random_case(seed):
    """One side is long enough to wrap the ring and fill several blocks; some are kept, or one."""
    random = np.random.default_rng(seed)
    source, shape = random.integers(1, 14, (2, 3))
    source[seed % 3], shape[seed % 3] = random.integers(20, 160, 2)
    shape = np.where(random.random(3) < 0.2, source, shape)
    return random.normal(size=(2, *source)).astype(np.float32), tuple(shape.tolist())


@pytest.mark.parametrize("order", ["linear", "cubic"])
@pytest.mark.parametrize("seed", range(18))
def test_equals_scikit_image(seed, order):
    volume, shape = random_case(seed)
    expected = [reference(channel, shape, order) for channel in volume]
    np.testing.assert_allclose(resample(torch.tensor(volume), shape, order), expected, atol=3e-6)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("seed", range(3))
def test_thick_slices_are_resampled_and_clipped_one_by_one(seed, axis):
    volume, shape = random_case(seed)
    plane = np.delete(shape, axis)
    slices = np.stack([reference(s, plane, "cubic") for s in np.moveaxis(volume[0], axis, 0)], axis)
    resampled = resample(torch.tensor(volume), shape, "cubic", axis)
    np.testing.assert_allclose(resampled[0], reference(slices, shape, "nearest"), atol=3e-6)


@pytest.mark.parametrize("planes", [1, 7, 50])
@pytest.mark.parametrize("depth", [11, 90, 301])
def test_slabs_of_any_depth_give_the_whole_volumes_result(planes, depth):
    volume = torch.rand(2, 90, 5, 6, generator=torch.Generator().manual_seed(0))
    slabs = resample_slabs(volume.split(planes, dim=1), (90, 5, 6), (depth, 7, 4), "linear")
    expected = [reference(channel, (depth, 7, 4), "linear") for channel in volume.numpy()]
    np.testing.assert_allclose(torch.cat(list(slabs), dim=1), expected, atol=1e-6)
