"""A scan as read: its volumes, and what writers need to know of where they came from."""

import io
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from model.scans.orientation import Orientation, Reorientation, axis_codes, reorientation_for
from model.scans.volume import Volume

if TYPE_CHECKING:
    from nibabel import Nifti1Header
    from pydicom import Dataset

Format = Literal["nifti", "nrrd", "metaimage", "dicom", "memory"]


@dataclass(frozen=True)
class ScanFile:
    """A file kept under another name than its user gave it. `name` is never used as a path."""

    path: Path
    name: str


@dataclass(frozen=True, eq=False)
class SourceHeader:
    """A DICOM file up to its pixels. It is parsed in full only if an export asks."""

    content: bytes = field(repr=False)

    @cached_property
    def dataset(self) -> "Dataset":
        from pydicom import dcmread

        from model.scans.dicom import tags

        dataset = dcmread(io.BytesIO(self.content), force=True, stop_before_pixels=True)
        for keyword in ("StudyDate", "PatientBirthDate"):  # ACR-NEMA wrote them as 2019.03.04
            if found := re.fullmatch(r"(\d{4})\D(\d\d)\D(\d\d)", tags.code(dataset, keyword)):
                dataset.add_new(keyword, "DA", "".join(found.groups()))
        return dataset


@dataclass(frozen=True, eq=False)
class SourceSlice:
    source: SourceHeader  # the frames of one file share it
    frame: int  # within its file, from 0
    position_lps_mm: NDArray[np.float64]  # of its first pixel
    orientation: tuple[float, ...]  # unit vectors in LPS: along a row, then down a column
    spacing_mm: tuple[float, float]  # between rows, then between columns

    @property
    def header(self) -> "Dataset":
        return self.source.dataset

    @property
    def normal(self) -> NDArray[np.float64]:
        normal = np.cross(self.orientation[:3], self.orientation[3:])
        return normal / np.linalg.norm(normal)


@dataclass(frozen=True, eq=False)
class DicomSource:
    """Unless `resampled`, `slices[z]` is the source of `voxels[z]`, pixel for pixel."""

    slices: tuple[SourceSlice, ...]
    shape: tuple[int, int]  # rows and columns of each
    resampled: bool
    number: int | None
    description: str
    image_type: str = ""
    unit: str = ""  # of the values, as RescaleType gives it


@dataclass(frozen=True, eq=False)
class Scan:
    volumes: tuple[Volume, ...]  # the channels, on one grid
    format: Format = "memory"
    modality: str | None = None  # only DICOM records it
    warnings: tuple[str, ...] = ()
    nifti_header: "Nifti1Header | None" = None
    dicom: DicomSource | None = None

    @property
    def volume(self) -> Volume:
        return self.volumes[0]

    def reoriented(
        self, policy: Orientation
    ) -> tuple[Reorientation, list[NDArray[Any]], tuple[float, float, float]]:
        """How a model's orientation `policy` reorients it, then its channels and their spacing."""
        reorientation = reorientation_for(self.volume.affine, policy)
        channels = [reorientation.apply(volume.voxels) for volume in self.volumes]
        return reorientation, channels, reorientation.permute(self.volume.spacing_zyx_mm)

    def describe(self) -> dict[str, Any]:
        """How the scan was read, as JSON. It holds nothing that identifies the patient."""
        voxels, affine = self.volume.voxels, self.volume.affine
        series = self.dicom and {
            "number": self.dicom.number,
            "description": self.dicom.description,
            "slices": len(self.dicom.slices),
        }
        return {
            "format": self.format,
            "modality": self.modality,
            "series": series,
            "channels": len(self.volumes),
            "shape_xyz": list(voxels.shape[::-1]),
            "spacing_xyz_mm": [round(side, 6) for side in self.volume.spacing_zyx_mm[::-1]],
            "orientation": axis_codes(affine),
            "affine_lps_mm": (affine.round(6) + 0.0).tolist(),
            "dtype": voxels.dtype.name,
            "value_range": [voxels.min().item(), voxels.max().item()],
            "resampled": bool(self.dicom and self.dicom.resampled),
            "warnings": list(self.warnings),
        }
