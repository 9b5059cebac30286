from itertools import islice

import numpy as np
import pytest
import torch
from scipy import ndimage

from model.inference.recipe import Recipe, ZScore
from model.train.patches import intensity
from model.train.patches.batches import Patches
from model.train.patches.cache import Cache
from model.train.patches.spatial import cut_out, draw_corner, draw_warp, sample_patch
from model.train.run import Augmentation

CPU = torch.device("cpu")
WINDOW = (8, 12, 10)


@pytest.mark.parametrize("seed", range(8))
def test_a_warped_patch_is_what_scipy_samples_from_the_whole_volume(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(6, 30, 3))
    image = ndimage.gaussian_filter(rng.normal(size=shape), 1.5).astype(np.float32)
    classes = np.digitize(image, np.percentile(image, [40, 70])).astype(np.uint8)
    warp = draw_warp(rng, Augmentation(strength=5, in_plane=seed % 2))
    corner = draw_corner(rng, shape, WINDOW, None)

    patch, labels = sample_patch(cut_out(image[None], classes, corner, WINDOW, warp), WINDOW, CPU)

    half = (np.array(WINDOW) - 1) / 2

    def sampled(volume, beyond=0):
        offset = corner + half - warp @ half
        return ndimage.affine_transform(
            volume.astype(float), warp, offset, WINDOW, order=1, mode="grid-constant", cval=beyond
        )

    np.testing.assert_allclose(patch[0], sampled(image), atol=1e-5)
    shares = [sampled(classes == value, beyond=value == 0) for value in range(3)]
    assert (labels.numpy() != np.argmax(shares, 0)).mean() < 0.005


def test_in_plane_warps_never_mix_slices():
    warp = draw_warp(np.random.default_rng(0), Augmentation(strength=5, in_plane=True))
    np.testing.assert_allclose([warp[0], warp[:, 0]], [[1, 0, 0]] * 2, atol=1e-12)
    assert abs(warp[1, 2]) > 0.01


def test_blur_is_gaussian():
    volume = torch.randn(5, 9, 12, generator=torch.Generator().manual_seed(0))
    expected = ndimage.gaussian_filter(volume.numpy(), 0.8, mode="nearest", radius=3)
    np.testing.assert_allclose(intensity.blur(volume, 0.8), expected, atol=1e-5)


def test_gamma_keeps_the_mean_the_spread_and_the_order():
    volume = torch.linspace(-2, 5, 60).view(3, 4, 5)
    curved = intensity.apply_gamma(volume, 1.5)
    torch.testing.assert_close(torch.std_mean(curved), torch.std_mean(volume))
    assert (curved.flatten().diff() > 0).all()
    assert (curved - volume).abs().max() > 0.2


def test_a_constant_patch_stays_finite():
    for seed in range(10):
        rng, settings = np.random.default_rng(seed), Augmentation(strength=10)
        assert intensity.vary_intensity(torch.ones(2, 4, 4, 4), rng, settings).isfinite().all()


def patches(folder, augmentation, device=CPU, masked=False):
    """One case whose image equals its classes: a large label 1 and a tiny, distant label 2."""
    classes = np.zeros((40, 50, 60), np.uint8)
    classes[2:20, 2:20, 2:20], classes[33:35, 44:46, 50:53] = 1, 2
    Cache(folder).write("case", classes[None], classes)
    recipe = Recipe((1, 1, 1), (ZScore(masked=masked),), WINDOW)
    return Patches(Cache(folder), ["case"], recipe, augmentation, 2, (0, 0), device)


def test_forced_patches_find_a_rare_label_as_often_as_a_common_one(tmp_path):
    source = patches(tmp_path, Augmentation(strength=0, mirror_axes=(0, 1, 2)))
    images, classes = map(torch.stack, zip(*islice(source.batches(), 200), strict=True))
    assert torch.equal(images[:, :, 0], classes.float())  # mirrored together
    anywhere, forced = classes.flatten(2).amax(2).T
    assert forced.min() > 0
    assert 0.4 < (forced == 2).float().mean() < 0.6
    assert (anywhere == 2).float().mean() < 0.05


def test_masked_channels_stay_zero_outside_the_anatomy(tmp_path):
    images, classes = next(patches(tmp_path, Augmentation(strength=10), masked=True).batches())
    far = ~ndimage.maximum_filter(classes.numpy() > 0, (1, 7, 7, 7))
    assert (images[:, 0].numpy()[far] == 0).mean() > 0.99


@pytest.mark.gpu
def test_the_gpu_gives_the_batches_of_the_cpu(tmp_path):
    settings = Augmentation(strength=3, mirror_axes=(2,))
    on_cpu, on_gpu = (patches(tmp_path, settings, torch.device(d)) for d in ("cpu", "cuda:0"))
    for want, got in islice(zip(on_cpu.batches(), on_gpu.batches(), strict=True), 20):
        assert (got[0].cpu() - want[0]).abs().mean() < 0.3  # each device has its own noise
        assert (got[1].cpu() != want[1]).float().mean() < 0.005
