import json
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from model.errors import Refused
from model.phantom.anatomy.patient import Patient
from model.phantom.anatomy.tissues import Tissue, carotid_tissues
from model.phantom.dataset import write_phantoms
from model.phantom.grid import Grid
from model.phantom.make import make_phantom

phantom = cache(make_phantom)


@pytest.mark.parametrize("seed", range(3))
def test_the_labels_have_the_true_volumes(seed):
    labels, truth = phantom(seed).labels, phantom(seed).truth
    lumen, plaque = ((labels.voxels == value).sum() * labels.voxel_ml for value in (1, 2))
    sides = truth.left, truth.right
    assert lumen == pytest.approx(sum(side.lumen_volume_ml for side in sides), rel=0.02)
    assert plaque == pytest.approx(sum(side.plaque_volume_ml for side in sides), rel=0.03)
    assert truth.left.fork_lps_mm[0] > truth.right.fork_lps_mm[0]


def test_a_wide_phantom_shows_the_same_patient_from_the_lungs_to_the_skull():
    wide, close = make_phantom(0, "wide", voxel_mm=2), phantom(0)
    assert wide.scan.spacing_zyx_mm == (2, 2, 2)
    assert wide.truth.left.fork_lps_mm == close.truth.left.fork_lps_mm
    assert wide.truth.right.lumen_volume_ml > 1.3 * close.truth.right.lumen_volume_ml
    hu, labelled = wide.scan.voxels, wide.labels.voxels.any(axis=(1, 2))
    assert not labelled[[0, -1]].any()
    assert np.mean((hu[0] > -950) & (hu[0] < -650)) > 0.1  # lungs
    assert np.mean(hu[np.flatnonzero(labelled)[-1]] > 300) > 0.03  # the skull base


def test_the_anatomy_does_not_depend_on_the_field_of_view():
    patient, aperture = Patient.random(5), np.ones(3)
    whole = Grid(np.arange(-40.0, 40), np.arange(-40.0, 30), np.arange(-30.0, 30))
    part = np.s_[10:40, 20:50, 45:75]
    in_part, in_whole = (patient.draw(grid, aperture).hu for grid in (whole[part], whole))
    assert np.mean(np.abs(in_part - in_whole[part]) > 1) < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_no_threshold_finds_the_lumen(seed):
    hu, lumen = phantom(seed).scan.voxels, phantom(seed).labels.voxels == 1
    assert 130 < np.median(hu[ndimage.binary_erosion(lumen, iterations=2)]) < 780
    low, high = np.percentile(hu[lumen], [5, 95])
    assert ((hu > low) & (hu < high) & ~lumen).sum() > lumen.sum()


@pytest.mark.parametrize("seed", range(12))
def test_the_drawn_lumen_has_the_stated_size_where_it_is_narrowest(seed):
    carotid, disease = next(iter(Patient.random(seed).carotids.items()))
    walls, curve = disease.trunk, carotid.trunk.curve
    at = int(walls.narrow_mm.round(6).argmin())
    centre = walls.lumen_centre(carotid.trunk, at)
    grid = Grid(*(middle + np.arange(-5, 5, 0.1) for middle in centre))
    lumen = carotid_tissues(carotid, disease, grid) >= Tissue.OTHER_LUMEN
    u, v = np.mgrid[-4:4:0.05, -4:4:0.05]
    plane = 50 + (u[..., None] * curve.u[at] + v[..., None] * curve.v[at]) / 0.1
    pieces = ndimage.label(ndimage.map_coordinates(lumen, plane.T[::-1], order=0).T)[0]
    section = (pieces == pieces[80, 80]) & (pieces > 0)
    if disease.condition == "occlusion":
        assert not section.any()
    else:
        narrowest = 2 * 0.05 * ndimage.distance_transform_edt(section).max()
        assert narrowest == pytest.approx(2 * walls.narrow_mm.min(), abs=0.15)


def test_every_condition_and_course_occurs():
    sides = [side for seed in range(50) for side in Patient.random(seed).carotids.items()]
    assert len({carotid.course for carotid, _ in sides}) == 5
    assert len({disease.condition for _, disease in sides}) == 4
    assert any(disease.trunk.stent for _, disease in sides)
    assert any(disease.trunk.ulcers for _, disease in sides)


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


def test_a_course_that_cannot_fit_a_turned_head_gives_way_to_another():
    left, _ = Patient.random(120115).carotids
    assert left.course != "retropharyngeal"
