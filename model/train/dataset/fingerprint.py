"""The few numbers of a case that checking and planning need."""

import re
from dataclasses import dataclass
from hashlib import sha256
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.inference.network_grid import crop_box
from model.scans.scan import Scan
from model.scans.values import has_air

MAX_POOLED_SAMPLES = 100_000  # of a case
MAX_LABEL_SAMPLES = 2_000


@dataclass(frozen=True, eq=False)
class LabelFingerprint:
    volume_ml: float
    centre_lps_mm: NDArray[np.float64]
    samples: NDArray[Any]  # [channel, sample]


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """Triples are in the order of the stored [z, y, x] array."""

    affine: NDArray[np.float64]
    spacing_mm: tuple[float, float, float]
    shape: tuple[int, ...]
    cropped_shape: tuple[int, ...]
    samples: NDArray[Any]  # [channel, sample]: every tenth labelled voxel
    labels: dict[int, LabelFingerprint]
    has_air: tuple[bool, ...]  # by channel
    modality: str | None
    patient: str | None  # a hash of DICOM's id

    @property
    def size_ratio(self) -> float:
        return prod(self.cropped_shape) / prod(self.shape)


def fingerprint(scan: Scan, labels: NDArray[Any], ignored: int | None = None) -> Fingerprint:
    volume, channels = scan.volume, [volume.voxels for volume in scan.volumes]

    def every(voxels: NDArray[np.intp], step: int, at_most: int) -> tuple[NDArray[np.intp], ...]:
        return np.unravel_index(voxels[:: max(step, -(-len(voxels) // at_most))], labels.shape)

    def sample(where: tuple[NDArray[np.intp], ...]) -> NDArray[Any]:
        return np.stack([channel[where] for channel in channels])

    labelled = np.flatnonzero(labels)
    labelled = labelled[labels.ravel()[labelled] != (ignored or 0)]
    values = labels.ravel()[labelled]
    by_value = {}
    for value in np.unique(values).tolist():
        voxels = labelled[values == value]
        where = every(voxels, 1, MAX_LABEL_SAMPLES)
        centre = volume.affine[:3] @ [*np.mean(where, axis=1)[::-1], 1]
        by_value[value] = LabelFingerprint(len(voxels) * volume.voxel_ml, centre, sample(where))

    patient = str(scan.dicom.slices[0].header.get("PatientID") or "") if scan.dicom else ""
    return Fingerprint(
        volume.affine,
        volume.spacing_zyx_mm,
        labels.shape,
        tuple(side.stop - side.start for side in crop_box(channels)),
        sample(every(labelled, 10, MAX_POOLED_SAMPLES)),
        by_value,
        tuple(has_air(channel) for channel in channels),
        scan.modality,
        sha256(patient.encode()).hexdigest() if patient else None,
    )


def modality_named(channel: str) -> str | None:
    """DICOM's code for what a channel's name says it is."""
    words = set(re.findall(r"[a-z]+\d?", channel.casefold()))
    if words & {"ct", "cta", "cect", "ncct"}:
        return "CT"
    if words & {"pet", "pt", "suv"}:
        return "PT"
    mr = {"mr", "mri", "mra", "cinemri", "cine", "t1", "t2", "flair", "adc", "dwi", "tof"}
    return "MR" if words & mr else None
