import json
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from model.errors import Refused
from model.train.phantom.arteries import random_carotid
from model.train.phantom.dataset import write_phantoms
from model.train.phantom.geometry import Grid
from model.train.phantom.make import make_phantom
from model.train.phantom.tissues import Tissue, carotid_tissues

phantom = cache(make_phantom)


@pytest.mark.parametrize("seed", range(4))
def test_each_sides_labels_have_its_true_volumes(seed):
    labels, truth = phantom(seed).labels, phantom(seed).truth
    x_mm = labels.affine[0, 3] + labels.affine[0, 0] * np.arange(labels.voxels.shape[2])
    for side, columns in ((truth.left, x_mm > 0), (truth.right, x_mm < 0)):  # LPS
        lumen, plaque = ((labels.voxels[..., columns] == v).sum() * labels.voxel_ml for v in (1, 2))
        assert lumen == pytest.approx(side.lumen_volume_ml, rel=0.02)
        assert plaque == pytest.approx(side.plaque_volume_ml, rel=0.03)
        plaques = ndimage.label(labels.voxels[..., columns] == 2, np.ones((3, 3, 3)))[1]
        assert plaques == (side.condition != "healthy")


def test_a_wide_phantom_has_the_same_arteries_and_air_all_round():
    wide, close = make_phantom(0, wide=True), phantom(0)
    assert wide.truth.left.min_lumen_diameter_mm == close.truth.left.min_lumen_diameter_mm
    assert wide.truth.right.lumen_volume_ml == pytest.approx(
        close.truth.right.lumen_volume_ml, 0.01
    )
    tissue = wide.scan.voxels.max(0) > -500
    assert tissue[60:-60, 60:-60].sum() == tissue.sum() > 0


@pytest.mark.parametrize("seed", range(4))
def test_no_threshold_finds_the_lumen(seed):
    hu, lumen = phantom(seed).scan.voxels, phantom(seed).labels.voxels == 1
    core = hu[ndimage.binary_erosion(lumen, iterations=2)]
    assert 240 < np.median(core) < 610
    low, high = np.percentile(hu[lumen], [5, 95])
    assert ((hu > low) & (hu < high) & ~lumen).sum() > lumen.sum()


@pytest.mark.parametrize("seed", range(12))
def test_the_drawn_lumen_has_the_stated_diameter_at_the_lesion(seed):
    carotid = random_carotid(np.random.default_rng(seed), 1)
    curve, radius = carotid.trunk.curve, carotid.lumen_radius_mm
    at = carotid.lesion.peak if carotid.lesion else len(radius) - 200
    grid = Grid(*(centre + np.arange(-6, 6, 0.1) for centre in curve.points[at]))
    where, tissues = carotid_tissues(carotid, grid)
    lumen = np.zeros(grid.shape, np.uint8)
    lumen.put(where, tissues == Tissue.LUMEN)
    u, v = np.mgrid[-5:5:0.05, -5:5:0.05]
    plane = 60 + (u[..., None] * curve.u[at] + v[..., None] * curve.v[at]) / 0.1
    section = ndimage.map_coordinates(lumen, plane.T[::-1], order=0).T
    area = np.count_nonzero(section[np.hypot(u, v) < carotid.trunk.radius_mm[at] + 0.3]) * 0.05**2
    assert 2 * np.sqrt(area / np.pi) == pytest.approx(2 * radius[at], abs=0.1)


def test_every_condition_occurs():
    conditions = {random_carotid(np.random.default_rng(s), 1).condition for s in range(60)}
    assert conditions == {"healthy", "plaque", "near_occlusion", "occlusion"}


def test_a_seed_gives_the_same_phantom_alone_and_in_a_dataset(tmp_path):
    (alone,) = write_phantoms(tmp_path / "one", 1)
    _, second = write_phantoms(tmp_path / "two", 0, 2)
    assert alone.read_bytes() == second.read_bytes()
    image = sitk.ReadImage(alone)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), phantom(1).scan.voxels)
    truth = json.loads((tmp_path / "two/truth/phantom_0001.json").read_text())
    labels = sitk.ReadImage(tmp_path / "two/labelsTr/phantom_0001.nii.gz")
    for side in ("left", "right"):
        assert labels[labels.TransformPhysicalPointToIndex(truth[side]["lesion_lps_mm"])] == 1
    assert json.loads((tmp_path / "two/dataset.json").read_text())["synthetic"] is True


def test_files_are_not_overwritten_unasked(tmp_path):
    (tmp_path / "labels.nii.gz").write_text("mine")
    with pytest.raises(Refused, match="already exists"):
        write_phantoms(tmp_path, 0)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
