"""The one way in: whatever the user gave, to a scan or a refusal."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from model.errors import Refused
from model.scans.channels import read_channels
from model.scans.entry import Entry
from model.scans.formats.header import VOLUME_KINDS, read_header
from model.scans.formats.image import ImageFile
from model.scans.scan import Scan, ScanFile
from model.scans.series import SINGLE_SLICES, Candidate, SingleSlice, choose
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
    skipped: Counter[str] = Counter()
    if dicom := [entry for entry in entries if entry.kind == "dicom"]:
        from model.scans.dicom.find import find_series

        candidates, skipped = find_series(dicom)

    data_files = set()
    for entry in (entry for entry in entries if entry.kind in VOLUME_KINDS):
        try:
            image = read_header(entry, entries)
        except SingleSlice:
            skipped[SINGLE_SLICES] += 1
        except Refused as refusal:  # it matters only if this is the file that is chosen
            candidates.append(Candidate(entry.name.name, 0, None, partial(_raise, refusal)))
        else:
            data_files.add(image.data.name)
            if "Segment0_Name" in image.fields:
                skipped["3D Slicer segmentation(s)"] += 1
            elif min(image.shape_zyx) == 1:
                skipped[SINGLE_SLICES] += 1
            else:
                step_mm = round(math.hypot(*image.affine[:3, 2]), 3)
                load = partial(_load, image, channels, modality)
                candidates.append(Candidate(entry.name.name, image.shape_zyx[0], step_mm, load))

    others = Counter(entry.kind for entry in entries if entry.name not in data_files)
    skipped["archive(s) of a kind that cannot be opened (7z, RAR, Zstandard)"] = others[
        "unopenable"
    ]
    skipped["file(s) of no scan format"] = others["other"]
    counts = [f"{count} {what}" for what, count in skipped.items() if count]
    if candidates:
        return candidates, [f"Skipped {count}." for count in counts]
    if skipped[SINGLE_SLICES]:
        raise SingleSlice
    if not counts:
        raise Refused("The input is empty: it holds no files.")
    raise Refused(f"No NIfTI, NRRD, MetaImage or DICOM scan was found, only {', '.join(counts)}.")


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
