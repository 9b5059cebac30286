"""The few numbers of a case that checking and planning need."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import zip_longest
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.inference.network_grid import crop_box
from model.scans.hounsfield import why_not_hounsfield
from model.scans.masks.contrast import contrast
from model.scans.scan import Scan
from model.scans.values import has_air, sparse_sample

MAX_POOLED_SAMPLES = 100_000  # of a case
MAX_LABEL_SAMPLES = 2_000
DIGEST_DIGITS = 10


@dataclass(frozen=True, eq=False)
class LabelFingerprint:
    volume_ml: float
    centre_lps_mm: NDArray[np.float64]
    samples: NDArray[Any]  # [channel, sample]
    contrast: float  # with its surroundings, from -1 to 1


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
    patient: tuple[str, ...]  # hashes of DICOM's id, and of its id and name together
    digest: str  # the same for the same voxels, however they are stored
    labels_digest: str  # of every labelled voxel, as they are stored
    not_hounsfield: tuple[str | None, ...]  # by channel: why, if it could be a CT and is not plain

    @property
    def size_ratio(self) -> float:
        return prod(self.cropped_shape) / prod(self.shape)


def fingerprint(
    scan: Scan,
    labels: NDArray[Any],
    ignored: int | None = None,
    modalities: Sequence[str | None] = (),
) -> Fingerprint:
    """`modalities` are those that the channels' names give."""
    volume, channels = scan.volume, [volume.voxels for volume in scan.volumes]

    def every(voxels: NDArray[np.intp], step: int, at_most: int) -> tuple[NDArray[np.intp], ...]:
        return np.unravel_index(voxels[:: max(step, -(-len(voxels) // at_most))], labels.shape)

    def sample(where: tuple[NDArray[np.intp], ...]) -> NDArray[Any]:
        return np.stack([channel[where] for channel in channels])

    labelled = np.flatnonzero(labels)
    labels_digest = sha256(np.stack([labelled, labels.ravel()[labelled]]).astype("<i8").data)
    labelled = labelled[labels.ravel()[labelled] != (ignored or 0)]
    values = labels.ravel()[labelled]
    by_value = {}
    for value in np.unique(values).tolist():
        voxels = labelled[values == value]
        where = every(voxels, 1, MAX_LABEL_SAMPLES)
        centre = volume.affine[:3] @ [*np.mean(where, axis=1)[::-1], 1]
        volume_ml = len(voxels) * volume.voxel_ml
        delta = contrast(volume, labels, voxels)
        by_value[value] = LabelFingerprint(volume_ml, centre, sample(where), delta)

    told = [scan.modality or next(iter(modalities), None), *modalities[1:]]
    not_hounsfield = [
        why_not_hounsfield(channel, None if index else scan.dicom)
        if modality in ("CT", None)
        else None
        for index, (channel, modality) in enumerate(zip_longest(channels, told))
    ]
    return Fingerprint(
        volume.affine,
        volume.spacing_zyx_mm,
        labels.shape,
        tuple(side.stop - side.start for side in crop_box(channels)),
        sample(every(labelled, 10, MAX_POOLED_SAMPLES)),
        by_value,
        tuple(has_air(channel) for channel in channels),
        scan.modality,
        _patient(scan),
        _digest(scan),
        labels_digest.hexdigest(),
        tuple(not_hounsfield),
    )


def _patient(scan: Scan) -> tuple[str, ...]:
    """Either is enough: a name may be spelt in two ways, and an anonymiser may give all one id."""
    if not scan.dicom:
        return ()
    from model.scans.dicom import tags

    identifier, name = tags.patient(scan.dicom.slices[0].header)
    keys = [identifier, identifier + b"\0" + name] if identifier else [name] * bool(name)
    return tuple(sha256(key).hexdigest() for key in keys)


def _digest(scan: Scan) -> str:
    """The sum makes it the same in any order of the channels."""
    samples = [sparse_sample(channel) for channel in scan.reoriented("lps")[1]]
    total = np.ascontiguousarray(np.sum(samples, axis=0, dtype=np.float64), "<f4")
    return sha256(total.data).hexdigest()[:DIGEST_DIGITS]


def modality_named(channel: str) -> str | None:
    """DICOM's code for what a channel's name says it is."""
    words = set(re.findall(r"[a-z]+\d?", channel.casefold()))
    if words & {"ct", "cta", "cect", "ncct"}:
        return "CT"
    if words & {"pet", "pt", "suv"}:
        return "PT"
    mr = {"mr", "mri", "mra", "cinemri", "cine", "t1", "t2", "flair", "adc", "dwi", "tof"}
    return "MR" if words & mr else None
