import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from model.report import preview
from model.scans.volume import Volume


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(preview, "MAX_VOXELS", 20_000)
    monkeypatch.setattr(preview, "MAX_SIDE", 40)
    monkeypatch.setattr(preview, "MARGIN_MM", 8)


def oblique(seed):
    rng = np.random.default_rng(seed)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(rng=rng).as_matrix() * rng.uniform(0.4, 1, 3) * [1, -1, 1]
    affine[:3, 3] = rng.uniform(-99, 99, 3)
    return affine


def places_mm(volume, where):
    return np.argwhere(where)[:, ::-1] @ volume.affine[:3, :3].T + volume.affine[:3, 3]


def test_a_small_scan_is_shown_as_it_is():
    voxels = np.random.default_rng(0).integers(0, 3, (9, 10, 11), np.uint8)
    volume = Volume(voxels, oblique(0))
    grid = preview.preview_grid(volume)
    for reduce in (preview.preview_scan, preview.preview_mask, preview.preview_uncertainty):
        assert np.array_equal(reduce(volume, grid).voxels, voxels)
    assert np.array_equal(grid.affine, volume.affine)


@pytest.mark.parametrize("seed", range(5))
def test_a_large_scan_fits_and_every_voxel_stays_in_its_place(seed):
    shape = tuple(np.random.default_rng(seed).integers(70, 110, 3))
    labels = np.zeros(shape, np.uint8)
    labels[:, 30, 41] = labels[50, 45:55, 40:60] = 1
    mask = Volume(labels, oblique(seed))
    slope = np.array([1.0, -2.0, 3.0])
    ramp = (places_mm(mask, np.ones(shape)) @ slope).reshape(shape).astype(np.float32)

    grid = preview.preview_grid(mask)
    shown = preview.preview_scan(Volume(ramp, mask.affine), grid)

    assert shown.voxels.size <= 20_000
    assert max(shown.voxels.shape) <= 40
    assert shown.voxels.shape == preview.preview_mask(mask, grid).voxels.shape
    expected = (places_mm(shown, np.ones(shown.voxels.shape)) @ slope).reshape(shown.voxels.shape)
    whole_blocks = np.s_[:-1, :-1, :-1]
    assert np.allclose(shown.voxels[whole_blocks], expected[whole_blocks], atol=1e-2)


@pytest.mark.parametrize("seed", range(5))
def test_thin_vessels_and_specks_of_plaque_stay_visible_without_swelling_the_rest(seed):
    rng = np.random.default_rng(seed)
    z, y, x = np.ogrid[:91, :80, :80]
    wide = np.hypot(y - 20 - z / 9, x - 20.3 - z / 13) < 11
    labels = wide.astype(np.uint8)
    labels[np.arange(91), 60, 50 + np.arange(91) // 4] = 1
    labels[tuple(rng.integers(0, 80, (3, 12)))] = 2
    labels[45, 25, 24] = 2  # inside the wide vessel
    mask = Volume(labels, np.eye(4))

    grid = preview.preview_grid(mask)
    shown = preview.preview_mask(mask, grid)

    assert min(grid.block_zyx) > 1
    for label in (1, 2):
        nearest = KDTree(places_mm(shown, shown.voxels == label))
        distances_mm, _ = nearest.query(places_mm(mask, labels == label), p=np.inf)
        assert distances_mm.max() <= 1.5 * max(grid.block_zyx)
    pieces, _ = ndimage.label(shown.voxels > 0, np.ones((3, 3, 3)))
    sizes = np.sort(np.bincount(pieces[pieces > 0]))
    assert sizes[-2] >= len(shown.voxels), "the thin vessel is in one piece"
    assert sizes[-1] * shown.voxel_ml == pytest.approx(wide.sum() * mask.voxel_ml, rel=0.05)
