"""A volume as NIfTI, NRRD or MetaImage files, written by nibabel, pynrrd and SimpleITK."""

import gzip
import tempfile
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import SimpleITK as sitk

from model.scans.itk import to_image
from tests.scans.exports.anatomy import pick

LPS_TO_RAS = np.diag([-1, -1, 1, 1])


def volume_files(rng, volume):
    """Names to contents, in a format and dialect that the seed picks."""
    with tempfile.TemporaryDirectory() as folder:
        pick(rng, _nifti, _nifti, _nrrd, _itk)(rng, volume, Path(folder))
        return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


def nifti_image(volume):
    return nibabel.Nifti1Image(volume.voxels.T, LPS_TO_RAS @ volume.affine)


def _nifti(rng, volume, folder):
    kind = pick(rng, nibabel.Nifti1Image, nibabel.Nifti2Image, nibabel.Nifti1Pair)
    dtype, slope, intercept = pick(
        rng,
        ("i2", 1, 0),
        ("i4", 1, 0),
        ("u2", 1, -1024),
        ("i2", 0.5, 3),
        ("f4", 1, 0),
        ("f8", 1, 0),
    )
    stored = ((volume.voxels.T - intercept) / slope).astype(dtype)
    header = kind.header_class(endianness=pick(rng, "<", ">"))
    image = kind(stored.reshape(stored.shape + (1,) * rng.integers(3)), None, header, dtype=dtype)
    image.header.set_slope_inter(slope, intercept)
    unit, mm_per_unit = pick(rng, ("mm", 1), ("unknown", 1), ("meter", 1000), ("micron", 0.001))
    image.header.set_xyzt_units(unit)
    affine = np.diag([1 / mm_per_unit] * 3 + [1]) @ LPS_TO_RAS @ volume.affine
    if rng.integers(2):
        image.header.set_qform(affine, 1)
    else:
        image.header.set_qform(pick(rng, affine, np.diag([-1, 1, 1, 1]) @ affine), 1)
        image.header.set_sform(affine, pick(rng, 1, 2, 4))
    if kind is nibabel.Nifti1Pair:
        image.to_filename(folder / pick(rng, "scan.img", "scan.img.gz"))
        return
    if rng.integers(2):
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a note"))
    data = image.to_bytes()
    cut = rng.integers(len(data))
    members = gzip.compress(data[:cut], mtime=0) + gzip.compress(data[cut:], mtime=0)
    name = pick(rng, "scan.nii", "SCAN.NII.GZ", "scan")
    (folder / name).write_bytes(pick(rng, data, gzip.compress(data, mtime=0), members))


def _nrrd(rng, volume, folder):
    space, signs = pick(rng, ("RAS", [-1, -1, 1]), ("left-anterior-superior", [1, -1, 1]))
    header = {
        "space": space,
        "space directions": volume.affine[:3, :3].T * signs,
        "space origin": volume.affine[:3, 3] * signs,
        "encoding": pick(rng, "raw", "gzip", "bzip2"),
    }
    voxels = volume.voxels.T.astype(pick(rng, "<i2", ">i2", ">f4"))
    nrrd.write(str(folder / pick(rng, "scan.nrrd", "my scan.nhdr")), voxels, header)


def _itk(rng, volume, folder):
    name = pick(rng, "scan.mha", "scan.mhd", "scan.nrrd", "scan.nhdr", "scan.nii.gz")
    sitk.WriteImage(to_image(volume), folder / name, useCompression=bool(rng.integers(2)))
