"""The scans in a tree of folders: each volume file, archive and DICOM study, however deep."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from app.cohort.case import is_clutter, kind_at
from app.cohort.record import RECORD_FILE
from app.cohort.studies import Study, merge_studies, studies_among
from model.errors import Refused
from model.scans.files.sources import open_sources
from model.scans.formats.header import VOLUME_KINDS
from model.scans.names import SCAN_SUFFIX


@dataclass
class Found:
    files: list[Path]
    studies: list[Study]
    has_results: bool  # so the folder cannot be handed to the reader whole


def search(folder: Path, out: Path, above: frozenset[Path] = frozenset()) -> Found:
    """Leaves out hidden files, and the results of any run."""
    real = folder.resolve()
    if real in above or os.path.exists(folder / RECORD_FILE):  # noqa: PTH110 (never raises)
        return Found([], [], has_results=True)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except PermissionError:
        return Found([folder], [], has_results=False)  # reading fails too, which gives it a row
    entries = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))]

    found = _among_files(folder, [entry.path for entry in entries if not entry.is_dir()])
    found.has_results = out.resolve().is_relative_to(real)
    for entry in entries:
        if entry.is_dir():
            below = search(Path(entry.path), out, above | {real})
            found.files += below.files
            found.studies += below.studies
            found.has_results |= below.has_results

    found.studies = merge_studies(found.studies)
    if found.studies and any(entry.name.upper() == "DICOMDIR" for entry in entries):
        found.files = list(filter(_may_hold_scan, found.files))  # a disc's viewer has archives
    if len(found.studies) == 1 and not found.files:
        (study,) = found.studies
        sources = study.sources if found.has_results else (str(folder),)
        found.studies = [replace(study, path=folder, sources=sources)]
    return found


def _among_files(folder: Path, paths: list[str]) -> Found:
    """A scan's suffix is enough to make a case, so that a damaged file is not passed over."""
    files = [Path(path) for path in paths if SCAN_SUFFIX.search(path)]
    rest = [p for p in paths if not SCAN_SUFFIX.search(p) and not is_clutter(p)]
    studies = studies_among(rest)
    if len(studies) == 1:
        studies = [replace(studies[0], path=folder)]
    if not studies:
        files += [path for path in map(Path, rest) if _is_scan_without_suffix(path)]
    return Found(files, studies, has_results=False)


def _is_scan_without_suffix(file: Path) -> bool:
    kind = kind_at(file)
    # Spreadsheets, Slicer scenes and the like are zips too, with suffixes of their own.
    return kind in (*VOLUME_KINDS, "tar") or (kind == "zip" and not file.suffix[1:].isalpha())


def _may_hold_scan(file: Path) -> bool:
    try:
        with open_sources([file]) as entries:
            return any(entry.kind != "other" for entry in entries)
    except Refused:
        return True
