"""Writing masks, and reading them back onto their scans."""

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from model.errors import Refused
from model.scans.itk import from_image, to_image
from model.scans.labels import read_labels
from model.scans.orientation import Reorientation
from model.scans.read import read_scan
from model.scans.volume import Volume
from model.scans.write import write_nifti, write_seg_nrrd
from tests.scans.exports.anatomy import random_volume
from tests.scans.exports.packing import as_folder
from tests.scans.exports.volumes import LPS_TO_RAS, nifti_image, volume_files

NAMES = {1: "vessel", 2: "plaque"}


def random_mask(rng):
    volume = random_volume(rng)
    labels = rng.integers(3, size=np.subtract(volume.voxels.shape, 2), dtype=np.uint8)
    return Volume(np.pad(labels, 1), volume.affine)


def cropped(mask):
    affine = mask.affine.copy()
    affine[:, 3] = affine @ (1, 1, 1, 1)
    return Volume(mask.voxels[1:-1, 1:-1, 1:-1], affine)


def save_segments(path, layers, affine, segments):
    """As Slicer does, with the layer as the fastest axis."""
    header = {
        "space": "left-posterior-superior",
        "kinds": ["list", "domain", "domain", "domain"],
        "space directions": [[np.nan] * 3, *affine[:3, :3].T],
        "space origin": affine[:3, 3],
    }
    for index, fields in enumerate(segments):
        header |= {f"Segment{index}_{key}": str(value) for key, value in fields.items()}
    nrrd.write(str(path), np.array([layer.T for layer in layers], np.uint8), header)
    return path


@pytest.mark.parametrize("name", ["mask.nii.gz", "mask.nii", "mask.seg.nrrd"])
@pytest.mark.parametrize("seed", range(4))
def test_simpleitk_reads_what_is_written(tmp_path, name, seed):
    mask = Reorientation((1, 2, 0), (True, False, False)).apply_to_volume(
        random_mask(np.random.default_rng(seed))
    )
    if name.endswith("nrrd"):
        write_seg_nrrd(mask, NAMES, tmp_path / name)
    else:
        write_nifti(mask, tmp_path / name)
    theirs = from_image(sitk.ReadImage(tmp_path / name))
    assert np.array_equal(theirs.voxels, mask.voxels)
    assert np.allclose(theirs.affine, mask.affine, atol=1e-4)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_segments_have_names_and_colours_and_a_name_stays_text(tmp_path):
    mask, path = random_mask(np.random.default_rng(0)), tmp_path / "mask.seg.nrrd"
    names = {1: "Gefäß", 2: "plaque\n\ndata file: x"}
    write_seg_nrrd(mask, names, path, description="synthetic")
    image = sitk.ReadImage(path)
    assert image.GetMetaData("Segment1_Name") == "plaque data file: x"
    assert image.GetMetaData("Segment1_LabelValue") == "2"
    assert image.GetMetaData("Segment0_Color") == "0.901961 0.223529 0.274510"
    assert np.array_equal(read_labels(path, mask, names).voxels, mask.voxels)


def test_a_mask_keeps_both_forms_of_its_scan_but_none_of_its_text(tmp_path):
    sheared = np.array([[1, 0, 0, 4], [0, 1, 0.3, 5], [0, 0, 2, 6], [0, 0, 0, 1]])
    image = nibabel.Nifti2Image(np.ones((3, 4, 5), np.float32), sheared)
    image.header.set_qform(np.diag([-1, 1, 2, 1]), 1)
    image.header["descrip"] = image.header["aux_file"] = b"Quixote"
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"Quixote"))
    image.to_filename(tmp_path / "scan.nii")
    scan = read_scan([tmp_path / "scan.nii"])
    mask = Volume(scan.volume.voxels.astype(np.uint8), scan.volume.affine)

    write_nifti(mask, tmp_path / "like.nii", like=scan)
    header = nibabel.load(tmp_path / "like.nii").header
    assert np.array_equal(header.get_sform(), sheared)
    assert np.array_equal(header.get_qform(), image.header.get_qform())
    assert b"Quixote" not in (tmp_path / "like.nii").read_bytes()

    write_nifti(mask, tmp_path / "new.nii", description="synthetic")
    header = nibabel.load(tmp_path / "new.nii").header
    assert np.allclose(header.get_sform(), LPS_TO_RAS @ mask.affine)
    assert (header["qform_code"], header["descrip"]) == (0, b"synthetic")


@pytest.mark.parametrize("seed", range(30))
def test_a_cropped_and_turned_mask_lands_where_it_was_drawn(tmp_path, seed):
    rng = np.random.default_rng(seed)
    mask = random_mask(rng)
    reorientation = Reorientation(tuple(rng.permutation(3)), tuple(rng.random(3) < 0.5))
    saved = reorientation.apply_to_volume(cropped(mask) if seed % 2 else mask)
    as_folder(volume_files(rng, Volume(saved.voxels.astype(np.int16), saved.affine)), tmp_path)
    labels = read_labels(tmp_path, mask, NAMES)
    assert labels.voxels.dtype == np.uint8
    assert np.array_equal(labels.voxels, mask.voxels)


def test_a_mask_on_another_grid_is_resampled_as_simpleitk_does(tmp_path):
    mask = random_mask(np.random.default_rng(1))
    finer = mask.affine @ [
        [0.43171, 0.02, 0, -1.1],
        [0, 0.61317, 0, -1.2],
        [0, 0, 0.77139, -1.3],
        [0, 0, 0, 1],
    ]
    onto = Volume(np.zeros((20, 24, 30), np.int16), finer)
    write_nifti(mask, tmp_path / "mask.nii")
    theirs = sitk.Resample(to_image(mask), to_image(onto), interpolator=sitk.sitkNearestNeighbor)
    labels = read_labels(tmp_path / "mask.nii", onto)
    assert np.array_equal(labels.voxels, sitk.GetArrayFromImage(theirs))


@pytest.mark.parametrize(
    ("scale", "shift_mm", "cause"),
    [(1, 90, "does not overlap"), (0.4, 0, "fractions"), (-1, 0, "not labels")],
)
def test_what_is_no_mask_of_the_scan_is_refused(tmp_path, scale, shift_mm, cause):
    mask = random_mask(np.random.default_rng(0))
    affine = mask.affine.copy()
    affine[0, 3] += shift_mm
    nifti_image(Volume(mask.voxels * np.float32(scale), affine)).to_filename(tmp_path / "mask.nii")
    with pytest.raises(Refused, match=cause):
        read_labels(tmp_path / "mask.nii", mask)


def test_segments_are_matched_by_name_and_not_by_number(tmp_path):
    mask = random_mask(np.random.default_rng(0))
    part = cropped(mask)
    swapped = Volume(np.array([0, 2, 1], np.uint8)[part.voxels], part.affine)
    path = tmp_path / "mask.seg.nrrd"
    write_seg_nrrd(swapped, {1: "Plaque_1", 2: "VESSEL", 3: "never drawn"}, path)
    assert np.array_equal(read_labels(path, mask, NAMES).voxels, mask.voxels)
    assert np.array_equal(read_labels(path).voxels, swapped.voxels)
    write_seg_nrrd(swapped, {1: "Segment_1", 2: "vessel"}, path)
    with pytest.raises(Refused, match=r"'Segment_1' has no name .*\(vessel, plaque\).* --labels"):
        read_labels(path, mask, NAMES)


@pytest.mark.parametrize("old_slicer", [False, True])
def test_overlapping_layers_leave_plaque_on_top(tmp_path, old_slicer):
    mask = random_mask(np.random.default_rng(0))
    part = cropped(mask)
    segments = [
        {"Name": name} | ({} if old_slicer else {"Layer": layer, "LabelValue": 1})
        for layer, name in enumerate(["plaque", "vessel"])
    ]
    layers = [part.voxels == 2, part.voxels > 0]
    path = save_segments(tmp_path / "mask.seg.nrrd", layers, part.affine, segments)
    assert np.array_equal(read_labels(path, mask, NAMES).voxels, mask.voxels)
