"""The rules for NIfTI, NRRD and MetaImage that a random export does not reach."""

import gzip
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from model.errors import Refused
from model.scans.read import read_scan
from tests.scans.exports.packing import tarred, zipped


def nifti(voxels):
    return nibabel.Nifti1Image(voxels.T, np.eye(4), dtype=voxels.dtype).to_bytes()


@pytest.mark.parametrize(
    ("lowest", "modality", "fill"),
    [
        (-1024, None, -1000),
        (-90, None, -1000),
        (40, "CT", -1000),
        (12, None, 0),
        (12, "MR", 0),
        (-3, "unknown", -3),
    ],
)
def test_nan_becomes_the_background_of_its_modality(read, lowest, modality, fill):
    voxels = np.full((3, 3, 3), 200, np.float32)
    voxels[0, 0] = np.nan, -np.inf, lowest
    scan = read({"scan.nii": nifti(voxels)}, modality=modality)
    assert scan.volume.voxels[0, 0].tolist() == [fill, fill, lowest]
    assert scan.warnings == (f"2 voxels were NaN or infinite, and were set to {fill}.",)


@pytest.mark.parametrize(
    ("stored", "high", "narrowed"),
    [
        ("u1", 255, "u1"),
        ("i1", 127, "i2"),
        ("u2", 32767, "i2"),
        ("u2", 32768, "f4"),
        ("i8", 9, "i2"),
        ("f8", 9, "f4"),
    ],
)
def test_values_are_kept_in_the_narrowest_type(read, stored, high, narrowed):
    voxels = np.linspace(0, high, 27).astype(stored).reshape(3, 3, 3)
    volume = read({"scan.nii": nifti(voxels)}).volume
    assert volume.voxels.dtype == narrowed
    assert np.allclose(volume.voxels, voxels, rtol=1e-7, atol=0)


def test_a_large_gzip_is_read_however_it_is_packed_and_checked(read):
    voxels = np.arange(140 * 128 * 128).astype(np.int16).reshape(140, 128, 128) // 64
    data = nifti(voxels)
    whole = gzip.compress(data, 1)
    members = gzip.compress(data[:5000], 1) + gzip.compress(data[5000:], 1)
    for content in (whole, members, zipped({"a": whole}), gzip.compress(whole, 1)):
        assert np.array_equal(read({"scan": content}).volume.voxels, voxels)
    with pytest.raises(Refused, match="truncated"):
        read({"scan": whole[:-100]})
    with pytest.raises(Refused, match="damaged"):
        read({"scan": whole[:-8] + bytes(4) + whole[-4:]})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no scan format"),
        (b"<html>Sign in</html>", "No NIfTI, NRRD, MetaImage or DICOM scan was found"),
        (b"7z\xbc\xaf\x27\x1c" + bytes(99), "7z"),
        (zipped({"a": bytes(999)})[:-30], "zip archive is truncated"),
        (tarred({"a": bytes(512), "b": b""})[:1100], "tar archive is truncated"),
        (nifti(np.zeros((1, 4, 4), np.int16)), "single slice"),
        (nifti(np.zeros((4, 4, 4), np.complex64)), "complex"),
        (nibabel.AnalyzeImage(np.zeros((4, 4, 4), "i2"), None).header.binaryblock, "orientation"),
        (nibabel.Nifti1Image(np.zeros((4, 4, 4)), np.diag([700, 1, 1, 1])).to_bytes(), "spacing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(read, content, cause):
    with pytest.raises(Refused, match=cause):
        read({"scan.nii.gz": content})


@pytest.mark.parametrize("name", ["scan.mha", "scan.nrrd"])
def test_a_fourth_axis_is_dropped_only_if_it_is_single(tmp_path, name):
    voxels = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
    image = sitk.GetImageFromArray(voxels)
    sitk.WriteImage(sitk.JoinSeries([image]), tmp_path / name)
    assert np.array_equal(read_scan([tmp_path / name]).volume.voxels, voxels)
    for several in (sitk.JoinSeries([image, image]), sitk.Compose([image, image])):
        sitk.WriteImage(several, tmp_path / name)
        with pytest.raises(Refused, match="4D"):
            read_scan([tmp_path / name])


def test_either_file_of_a_pair_on_disk_opens_it(tmp_path):
    nibabel.Nifti1Pair(np.ones((3, 4, 5), np.int16), np.eye(4)).to_filename(tmp_path / "a.img")
    for name in ("a.hdr", "a.img"):
        scan = read_scan([tmp_path / name])
        assert (scan.volume.voxels.sum(), scan.warnings) == (60, ())


def test_reading_a_nifti_loads_nothing_heavy(tmp_path):
    (tmp_path / "a.nii").write_bytes(nifti(np.ones((3, 3, 3), np.int16)))
    script = (
        "import pathlib, sys; from model.scans.read import read_scan;"
        "read_scan([pathlib.Path(sys.argv[1])]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.nii"], text=True)
    assert not {"torch", "SimpleITK", "imagecodecs", "scipy.ndimage"} & set(loaded.split())


def metaimage(**fields):
    fields = {"NDims": 3, "DimSize": "4 3 2", "ElementSpacing": "1 2 3"} | fields
    lines = [f"{key} = {value}\n" for key, value in fields.items() if value]
    return "".join(
        [*lines, "ElementType = MET_UCHAR\nElementDataFile = LOCAL\n", 24 * "x"]
    ).encode()


@pytest.mark.parametrize(("letters", "codes"), [("RAI", "LPS"), ("LPI", "RAS"), ("ASL", "PIR")])
def test_a_metaimage_without_a_matrix_follows_its_letters(read, tmp_path, letters, codes):
    scan = read({"scan.mha": metaimage(AnatomicalOrientation=letters)})
    assert scan.describe()["orientation"] == codes
    sitk.WriteImage(
        sitk.DICOMOrient(sitk.Image(2, 2, 2, sitk.sitkUInt8), codes), tmp_path / "a.mhd"
    )
    assert f"AnatomicalOrientation = {letters}" in (tmp_path / "a.mhd").read_text()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "no orientation"),
        ({"AnatomicalOrientation": "???"}, "no orientation"),
        ({"AnatomicalOrientation": "LPI", "TransformMatrix": "1 0 0 0 1 0 0 0 1"}, "says RAI"),
        ({"AnatomicalOrientation": "RAI", "ElementSpacing": None}, "no ElementSpacing"),
    ],
)
def test_a_metaimage_s_geometry_is_never_assumed(read, fields, cause):
    with pytest.raises(Refused, match=cause):
        read({"scan.mha": metaimage(**fields)})


def test_a_scan_is_read_without_its_mask_but_never_chosen_among_scans(tmp_path):
    scan = np.arange(64, dtype=np.int16).reshape(4, 4, 4)
    (tmp_path / "p1.nii").write_bytes(nifti(scan))
    (tmp_path / "p1_seg.nii").write_bytes(nifti(np.uint8(scan > 30)))
    assert np.array_equal(read_scan([tmp_path]).volume.voxels, scan)
    (tmp_path / "p1_late.nii").write_bytes(nifti(scan))
    with pytest.raises(Refused, match="holds 3 series"):
        read_scan([tmp_path])
