"""Small inputs for tests of the service."""

import gzip

import nibabel as nib
import numpy as np

AFFINE = np.array([[-0.9, 0, 0, 12], [0, 1.1, 0, -7], [0, 0, 1.2, 30], [0, 0, 0, 1]])
SHAPE = (30, 26, 40)


def small_scan(name="scan.nii.gz", seed=0):
    """A name and the bytes of a CT-like NIfTI file, which takes a tiny model two windows."""
    voxels = np.random.default_rng(seed).normal(200, 200, SHAPE).astype(np.int16)
    return name, gzip.compress(nib.Nifti1Image(voxels, AFFINE).to_bytes(), 1, mtime=0)


def nifti(content):
    return nib.Nifti1Image.from_bytes(gzip.decompress(content))
