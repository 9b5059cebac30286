"""The one way in: whatever the user gave, to a scan or a refusal."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from model.cases.names import masks_among
from model.errors import Refused
from model.scans.channels import read_channels
from model.scans.files.entry import Entry
from model.scans.files.sources import open_sources
from model.scans.formats.find import find_volumes
from model.scans.limits import check_scans
from model.scans.scan import Scan, ScanFile
from model.scans.series import SINGLE_SLICES, Candidate, SingleSlice, choose


def read_scan(
    sources: Sequence[Path | ScanFile],
    *,
    series: str | None = None,
    channels: Sequence[str] = (),
    modality: str | None = None,
    in_order: bool = False,
) -> Scan:
    """Reads files, folders and archives as one scan.

    `series` picks one of several. `channels` are the model's names for its inputs, and
    `modality` ("CT", "MR") is what it expects, which decides the value given to NaN voxels.
    `in_order` says that a 4D file is known to hold the channels in that order.
    """
    with open_sources(sources) as entries:
        candidates, skipped = _find(entries, max(len(channels), 1), modality)
        if len(channels) > 1:
            scan = read_channels(candidates, channels, series, in_order)
        else:
            # One rule serves a whole cohort, in which a lone volume file has no series to pick.
            lone_file = len(candidates) == 1 and all(entry.kind != "dicom" for entry in entries)
            scans = candidates if series else _but_for_masks(candidates)
            scan = choose(scans, None if lone_file else series).load()
    if (unused := len(candidates) - len(scan.volumes)) > 0:
        skipped.append(f"Skipped {unused} other scan(s).")
    return replace(scan, warnings=(*skipped, *scan.warnings))


def _but_for_masks(candidates: Sequence[Candidate]) -> Sequence[Candidate]:
    """The one scan, if all the others are files that are named as its masks."""
    names = [one.description if one.is_file else "slice.dcm" for one in candidates]
    masks = masks_among(names)
    scans = [one for one, name in zip(candidates, names, strict=True) if name not in masks]
    return scans if len(scans) == 1 else candidates


def _find(
    entries: Sequence[Entry], channels: int, modality: str | None
) -> tuple[list[Candidate], list[str]]:
    """The scans among `entries`, and warnings about the rest."""
    candidates, skipped = find_volumes(entries, channels, modality)
    if dicom := [entry for entry in entries if entry.kind == "dicom"]:
        from model.scans.dicom.find import find_series

        series, not_series = find_series(dicom)
        candidates, skipped = series + candidates, not_series + skipped
    check_scans(len(candidates))
    counts = [f"{count} {what}" for what, count in skipped.items()]
    if candidates:
        return candidates, [f"Skipped {count}." for count in counts]
    if skipped[SINGLE_SLICES]:
        raise SingleSlice
    if not counts:
        raise Refused("The input is empty: it holds no files.")
    raise Refused(f"No NIfTI, NRRD, MetaImage or DICOM scan was found, only {', '.join(counts)}.")
