import itertools

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from model.scans.itk import from_image, to_image
from model.scans.orientation import Reorientation, axis_codes, reorientation_for
from model.scans.volume import Volume
from tests.scans.exports.anatomy import assert_is_the_anatomy, random_volume
from tests.scans.exports.volumes import LPS_TO_RAS

REORIENTATIONS = [
    Reorientation(order, flips)
    for order in itertools.permutations(range(3))
    for flips in itertools.product([False, True], repeat=3)
]


@pytest.mark.parametrize("seed", range(20))
def test_turning_to_lps_agrees_with_simpleitk(seed):
    volume = random_volume(np.random.default_rng(seed))
    theirs = from_image(sitk.DICOMOrient(to_image(volume), "LPS"))
    ours = reorientation_for(volume.affine, "lps").apply_to_volume(volume)
    assert np.array_equal(ours.voxels, theirs.voxels)
    assert np.allclose(ours.affine, theirs.affine)
    assert axis_codes(volume.affine) == "".join(nibabel.aff2axcodes(LPS_TO_RAS @ volume.affine))


def test_every_turn_is_a_view_that_keeps_places_and_can_be_undone():
    volume = random_volume(np.random.default_rng(0))
    for reorientation in REORIENTATIONS:
        reoriented = reorientation.apply_to_volume(volume)
        assert_is_the_anatomy(reoriented)
        assert np.shares_memory(reoriented.voxels, volume.voxels)
        assert reoriented.voxels.shape == reorientation.permute(volume.voxels.shape)
        assert np.array_equal(reorientation.undo(reoriented.voxels), volume.voxels)


@pytest.mark.parametrize("degrees", [(0, 0, 0), (0, 0, 45), (45, 0, 0), (45, 45, 0), (20, 44, 70)])
def test_the_stored_order_never_decides_the_result(degrees):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * (1, 2, 3)
    volume = Volume(np.arange(24).reshape(2, 3, 4), affine)
    stored = [reorientation.apply_to_volume(volume) for reorientation in REORIENTATIONS]
    assert len({reorientation_for(v.affine, "lps").apply(v.voxels).tobytes() for v in stored}) == 1


def test_axial_leaves_an_axial_scan_and_turns_any_other():
    volume = Volume(np.zeros((2, 3, 4)), np.eye(4))
    for reorientation in REORIENTATIONS:
        affine = reorientation.apply_to_volume(volume).affine
        assert reorientation_for(affine, "stored") == Reorientation()
        assert reorientation_for(affine, "axial") == (
            reorientation_for(affine, "lps") if reorientation.order[0] else Reorientation()
        )
