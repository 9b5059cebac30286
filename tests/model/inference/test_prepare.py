import numpy as np
import pytest
from scipy.ndimage import binary_fill_holes

from model.inference.prepare import prepare, prepare_labels
from model.inference.recipe import Recipe, ZScore


def prepared(voxels, spacing_mm=(1, 1, 1), masked=False):
    return prepare(
        [voxels], spacing_mm, Recipe((1, 1, 1), (ZScore(masked=masked),), (8,) * 3), "cpu"
    )


@pytest.mark.parametrize("seed", range(5))
def test_masked_statistics_include_holes_and_nothing_outside(seed):
    random = np.random.default_rng(seed)
    voxels = random.normal(50, 9, (9, 10, 11)) * (random.random((9, 10, 11)) < 0.7)
    inside = binary_fill_holes(voxels != 0)
    assert (voxels[inside] == 0).any()
    expected = (voxels - voxels[inside].mean()) / voxels[inside].std() * inside
    np.testing.assert_allclose(prepared(voxels, masked=True).image[0], expected, atol=1e-5)


def test_statistics_hold_over_millions_of_voxels_far_from_zero():
    voxels = np.random.default_rng(0).normal(30_000, 50, (60, 256, 256)).astype(np.int16)
    expected = (voxels - voxels.mean()) / voxels.std()
    assert np.abs(prepared(voxels).image[0].numpy() - expected).max() < 1e-4


@pytest.mark.parametrize("dtype", ["u1", "u2", ">i2", "i8", "f4", "f8"])
def test_any_type_and_view_gives_the_same_image_and_is_left_alone(dtype):
    voxels = np.random.default_rng(0).integers(1, 200, (7, 8, 9))
    view = voxels.astype(dtype).transpose(2, 0, 1)[::-1, :, ::-1]
    view.flags.writeable = False
    plain = np.ascontiguousarray(view, np.float32)
    assert prepared(view, (2, 1, 0.7)).image.equal(prepared(plain, (2, 1, 0.7)).image)
    np.testing.assert_array_equal(plain, view)


def test_a_constant_scan_stays_finite():
    assert prepared(np.full((4, 5, 6), 7.0), (2, 1, 1)).image.abs().max() == 0


def test_labels_keep_their_values_when_resampled():
    labels = np.random.default_rng(0).choice(np.uint8([0, 4, 200]), (4, 5, 6))
    resampled = prepare_labels(labels, prepared(np.ones((4, 5, 6)), (2, 1, 1)))
    np.testing.assert_array_equal(resampled, labels.repeat(2, axis=0))
