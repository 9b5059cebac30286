"""Reading and writing a 512 x 512 x 600 scan, beside SimpleITK."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from benchmarks.data import large_ct
from benchmarks.table import Row, timed
from model.scans.itk import to_image
from model.scans.parallel import for_each
from model.scans.read import read_scan
from model.scans.volume import Volume
from model.scans.write import write_nifti

# In a process of its own. Linux resets VmHWM at exec, unlike the peak that getrusage gives.
_PEAK = """
import pathlib, sys
from model.scans.read import read_scan
voxels = read_scan([pathlib.Path(sys.argv[1])]).volume.voxels
kilobytes = pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(int(kilobytes) * 1024 / voxels.nbytes)
"""


def rows() -> Iterator[Row]:
    scan = large_ct()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        nifti, plain, jpeg = folder / "scan.nii.gz", folder / "plain", folder / "jpeg"
        sitk.WriteImage(to_image(scan), nifti)
        yield _reading("read .nii.gz", nifti, scan)
        write_series(scan, plain, uid.ExplicitVRLittleEndian)
        yield _reading("read DICOM, plain", plain, scan)
        write_series(scan, jpeg, uid.JPEGLosslessSV1)
        yield _reading("read DICOM, JPEG lossless", jpeg, scan)

        labels = (scan.voxels > 250).astype(np.uint8) + (scan.voxels > 600)
        mask = Volume(labels, scan.affine)
        ours = timed(partial(write_nifti, mask, folder / "ours.nii.gz"))
        theirs = timed(partial(sitk.WriteImage, to_image(mask), folder / "theirs.nii.gz"))
        yield Row("write the mask as .nii.gz", ours, theirs, "SimpleITK")


def write_series(scan: Volume, folder: Path, syntax: uid.UID) -> None:
    """An axial CT series, with about as many elements to a header as a scanner writes."""
    folder.mkdir()
    study, series = uid.generate_uid(), uid.generate_uid()
    step_mm, row_mm, column_mm = scan.spacing_zyx_mm

    def write(z: int) -> None:
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.SOPClassUID, image.Modality = uid.CTImageStorage, "CT"
        image.StudyInstanceUID, image.SeriesInstanceUID = study, series
        image.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        image.ImagePositionPatient = (scan.affine @ (0, 0, z, 1))[:3].round(4).tolist()
        image.PixelSpacing, image.SliceThickness = [row_mm, column_mm], step_mm
        image.RescaleSlope, image.RescaleIntercept = 1, -1024
        block = image.private_block(0x19, "BENCHMARK", create=True)
        for element in range(110):
            block.add_new(element, "LO", "a scanner setting")
        stored = (scan.voxels[z] + 1024).astype(np.uint16)
        image.set_pixel_data(stored, "MONOCHROME2", 12)
        image.file_meta.TransferSyntaxUID = syntax
        if syntax.is_compressed:
            packed = imagecodecs.jpeg8_encode(stored, lossless=True, predictor=1, bitspersample=16)
            image.PixelData = encapsulate([bytes(packed)])
            image["PixelData"].VR = "OB"
        image.save_as(folder / f"{z:04}.dcm", enforce_file_format=True)

    for_each(write, range(len(scan.voxels)))


def _reading(work: str, path: Path, truth: Volume) -> Row:
    def baseline() -> sitk.Image:
        is_series = path.is_dir()
        return sitk.ReadImage(
            sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if is_series else path
        )

    if not np.array_equal(read_scan([path]).volume.voxels, truth.voxels):
        raise AssertionError(f"{work}: the voxels differ from those written")
    peak = float(subprocess.check_output([sys.executable, "-c", _PEAK, path]))
    note = f"peak memory of the process: {peak:.2f} x the volume"
    return Row(work, timed(lambda: read_scan([path])), timed(baseline), "SimpleITK", note=note)
