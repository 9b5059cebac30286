"""The one way in: whatever the user gave, to a scan or a refusal."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from model.errors import Refused
from model.scans.channels import read_channels
from model.scans.entry import Entry
from model.scans.formats.header import VOLUME_KINDS, read_header
from model.scans.formats.image import ImageFile, single_slice
from model.scans.scan import Scan, ScanFile
from model.scans.series import Candidate, choose
from model.scans.sources import open_sources
from model.scans.values import fill_non_finite
from model.scans.volume import Volume


def read_scan(
    sources: Sequence[Path | ScanFile],
    *,
    series: str | None = None,
    channels: Sequence[str] = (),
    modality: str | None = None,
) -> Scan:
    """Reads files, folders and archives as one scan.

    `series` picks one of several. `channels` are the model's names for its inputs, and
    `modality` ("CT", "MR") is what it expects, which decides the value given to NaN voxels.
    """
    with open_sources(sources) as entries:
        candidates, skipped = _find(entries, max(len(channels), 1), modality)
        if len(channels) > 1:
            scan = read_channels(candidates, channels, series)
        else:
            # One rule serves a whole cohort, in which a lone volume file has no series to pick.
            lone_file = len(candidates) == 1 and all(entry.kind != "dicom" for entry in entries)
            scan = choose(candidates, None if lone_file else series).load()
    return replace(scan, warnings=(*skipped, *scan.warnings))


def _find(
    entries: Sequence[Entry], channels: int, modality: str | None
) -> tuple[list[Candidate], list[str]]:
    """The scans among `entries`, and warnings about the rest."""
    candidates: list[Candidate] = []
    warnings: list[str] = []
    dicom = [entry for entry in entries if entry.kind == "dicom"]
    if dicom:
        from model.scans.dicom.find import find_series

        candidates, warnings = find_series(dicom)

    used, flat = set(dicom), 0
    for entry in (entry for entry in entries if entry.kind in VOLUME_KINDS):
        image = read_header(entry, entries)
        used |= {entry, *(other for other in entries if other.name == image.data.name)}
        thickness_mm = round(float(sum(image.affine[:3, 2] ** 2) ** 0.5), 3)
        load = partial(_load, image, channels, modality)
        candidates.append(Candidate(entry.name.name, image.shape_zyx[0], thickness_mm, load))
    if not candidates:
        raise _nothing_found(entries)
    if others := len(entries) - len(used) + flat:
        warnings.append(f"Skipped {others} file(s) that are not scans.")
    return candidates, warnings


def _load(image: ImageFile, channels: int, modality: str | None) -> Scan:
    if min(image.shape_zyx) == 1:
        raise single_slice()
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


def _nothing_found(entries: Sequence[Entry]) -> Refused:
    if not entries:
        return Refused("The input is empty: it holds no files.")
    if any(entry.kind == "unopenable" for entry in entries):
        return Refused("7z, RAR and Zstandard archives cannot be opened; use zip or tar.")
    return Refused("No scan was found: the input holds no NIfTI, NRRD, MetaImage or DICOM image.")
