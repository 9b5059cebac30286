"""Volumes to and from SimpleITK images."""

import numpy as np
import SimpleITK as sitk

from model.errors import Refused
from model.scans.limits import check_voxels
from model.scans.volume import Volume


def to_image(volume: Volume) -> sitk.Image:
    image = sitk.GetImageFromArray(volume.voxels)
    spacing_mm = volume.spacing_zyx_mm[::-1]
    image.SetSpacing(spacing_mm)
    image.SetDirection((volume.affine[:3, :3] / spacing_mm).ravel().tolist())
    image.SetOrigin(volume.affine[:3, 3].tolist())
    return image


def from_image(image: sitk.Image) -> Volume:
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise Refused("The image must be 3D, with one value for each voxel.")
    check_voxels(image.GetSize())
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    return Volume(sitk.GetArrayFromImage(image), affine)
