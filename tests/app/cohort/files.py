"""Small scans for tests, written by nibabel and pydicom rather than by the product."""

import nibabel
import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid


def voxels(seed, shape_zyx=(8, 20, 24)):
    return np.random.default_rng(seed).integers(-200, 900, shape_zyx, np.int16)


def nifti(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels(seed).T, np.eye(4)), path)
    return path


def series(folder, study="a", number=1, *, pixels=None, positions=None, **attributes):
    """One CT series; the same `study` and `number` give the same UIDs. None drops an attribute."""
    folder.mkdir(parents=True, exist_ok=True)
    pixels = voxels(number) if pixels is None else pixels
    for z, plane in enumerate(pixels):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        values = {
            "SOPClassUID": CTImageStorage,
            "SOPInstanceUID": generate_uid(entropy_srcs=[f"{study} {number} {z}"]),
            "StudyInstanceUID": generate_uid(entropy_srcs=[study]),
            "SeriesInstanceUID": generate_uid(entropy_srcs=[f"{study} {number}"]),
            "FrameOfReferenceUID": generate_uid(entropy_srcs=[f"{study} frame"]),
            "SpecificCharacterSet": "ISO_IR 100",
            "PatientName": "Zoë^Secret",
            "PatientID": f"SECRET-{study}",
            "StudyDate": "20200131",
            "Modality": "CT",
            "SeriesNumber": number,
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "ImagePositionPatient": [0, 0, z] if positions is None else list(positions[z]),
            "PixelSpacing": [1, 1],
            "RescaleSlope": 1,
            "RescaleIntercept": 0,
        } | attributes
        image.update({key: value for key, value in values.items() if value is not None})
        image.set_pixel_data(plane, "MONOCHROME2", 16, generate_instance_uid=False)
        image.save_as(folder / f"{study}{number}_{z:03}", enforce_file_format=True)
    return folder
