"""The scans among an input's NIfTI, NRRD and MetaImage files, by their headers alone."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial

from model.errors import Refused
from model.scans.files.entry import Entry
from model.scans.formats.header import VOLUME_KINDS, read_header
from model.scans.formats.image import ImageFile
from model.scans.limits import check_scans
from model.scans.masks.nrrd import is_segmentation
from model.scans.scan import Scan
from model.scans.series import SINGLE_SLICES, Candidate, SingleSlice
from model.scans.values import fill_non_finite
from model.scans.volume import Volume

_OTHER_KINDS = {
    "unopenable": "archive(s) of a kind that cannot be opened (7z, RAR, Zstandard)",
    "other": "file(s) of no scan format",
}


def find_volumes(
    entries: Sequence[Entry], channels: int, modality: str | None
) -> tuple[list[Candidate], Counter[str]]:
    """The scans, and how many of what else was skipped, DICOM apart."""
    headers = [entry for entry in entries if entry.kind in VOLUME_KINDS]
    check_scans(len(headers))
    candidates, data_files = [], set()
    skipped: Counter[str] = Counter()
    for entry in sorted(headers, key=lambda entry: entry.key):
        try:
            image = read_header(entry, entries)
        except SingleSlice:
            skipped[SINGLE_SLICES] += 1
        except Refused as refusal:  # it matters only if this is the file that is chosen
            shown = f"unreadable {VOLUME_KINDS[entry.kind]} file"
            candidates.append(Candidate(entry.name.name, shown, 0, None, partial(_raise, refusal)))
        else:
            data_files.add(image.data.name)
            if is_segmentation(image.fields):
                skipped["3D Slicer or MITK segmentation(s)"] += 1
            elif min(image.shape_zyx) == 1:
                skipped[SINGLE_SLICES] += 1
            else:
                candidates.append(_candidate(entry, image, channels, modality))
    kinds = (entry.kind for entry in entries if entry.name not in data_files)
    skipped.update(_OTHER_KINDS[kind] for kind in kinds if kind in _OTHER_KINDS)
    return candidates, skipped


def _candidate(entry: Entry, image: ImageFile, channels: int, modality: str | None) -> Candidate:
    """Files are often named after their patient, so the name is matched but never shown."""
    slices, rows, columns = image.shape_zyx
    shown = f"{VOLUME_KINDS[entry.kind]} file, {columns} x {rows}, {image.dtype.name}"
    step_mm = round(math.hypot(*image.affine[:3, 2]), 3)
    load = partial(_load, image, channels, modality)
    return Candidate(entry.name.name, shown, slices, step_mm, load)


def _raise(refusal: Refused) -> Scan:
    raise refusal


def _load(image: ImageFile, channels: int, modality: str | None) -> Scan:
    if image.volumes not in (1, channels):
        needed = "one 3D volume is" if channels == 1 else f"{channels} channels are"
        raise Refused(
            f"The scan is 4D, with {image.volumes} volumes (time points or channels), "
            f"but {needed} needed."
        )
    voxels = image.read()
    warnings = (*image.warnings, *fill_non_finite(voxels, modality))
    volumes = tuple(Volume(channel, image.affine) for channel in voxels)
    return Scan(volumes, image.format, warnings=warnings, nifti_header=image.nifti_header)
