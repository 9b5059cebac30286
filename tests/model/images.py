"""Small scans, made and saved without the project's own code."""

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import CTImageStorage, generate_uid
from scipy.ndimage import gaussian_filter


def blobs(shape_zyx=(24, 30, 34), spacing_xyz_mm=(1, 1, 1), seed=0):
    """A CT-like image with no symmetry."""
    smooth = gaussian_filter(np.random.default_rng(seed).normal(size=shape_zyx), 2)
    image = sitk.GetImageFromArray((200 + 250 * smooth / smooth.std()).astype(np.int16))
    image.SetSpacing(spacing_xyz_mm)
    image.SetOrigin((-12.5, 30, 110))
    return image


def write_dicom(image, folder, modality="CT"):
    folder.mkdir()
    series, direction = generate_uid(), np.reshape(image.GetDirection(), (3, 3))
    for z, pixels in enumerate(sitk.GetArrayFromImage(image)):
        file = pydicom.Dataset()
        file.SOPClassUID, file.SeriesInstanceUID, file.Modality = CTImageStorage, series, modality
        file.ImageOrientationPatient = [f"{part:.8f}" for part in direction.T[:2].flat]
        position = image.TransformIndexToPhysicalPoint((0, 0, z))
        file.ImagePositionPatient = [f"{part:.6f}" for part in position]
        file.PixelSpacing = [f"{side:.6f}" for side in image.GetSpacing()[1::-1]]
        file.RescaleSlope, file.RescaleIntercept = 1, 0
        file.set_pixel_data(pixels, "MONOCHROME2", 16)
        file.save_as(folder / f"{z}.dcm", enforce_file_format=True)
    return folder
