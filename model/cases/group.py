"""Groups files into cases: each volume file, archive and DICOM study, however deep it lies.

It touches no disk itself, so it serves a folder, an upload and received files alike. A file is
known by its path as text, with `/` between folders.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from model.cases.case import kind_of
from model.cases.dicom import Look, Study, merge_studies, studies_among
from model.cases.names import (
    DATA_SUFFIX,
    HEADER_SUFFIX,
    SCAN_SUFFIX,
    masks_among,
    scan_stem,
    without_channel,
)
from model.errors import Refused
from model.scans.files.entry import Entry
from model.scans.files.sources import open_sources
from model.scans.formats.header import VOLUME_KINDS


@dataclass(frozen=True)
class Group:
    """The files of one case."""

    id: str  # its path below the root, without the suffix
    path: Path
    files: tuple[str, ...]
    data_files: tuple[str, ...] = ()  # of its detached headers
    fills_folder: bool = False  # `path` is a folder that holds no other scan


@dataclass
class _Found:
    files: list[str] = field(default_factory=list)  # each is a case
    studies: list[Study] = field(default_factory=list)
    filled: set[str] = field(default_factory=set)  # folders that one study has to itself


def group_files(files: Sequence[str], look: Look, channels: Sequence[str] = ()) -> list[Group]:
    """For a model with several `channels`, the files of one scan are joined. Masks are left out."""
    masks = masks_among(files, channels)
    return join_channels(group_tree([f for f in files if f not in masks], look), channels)


def group_tree(files: Iterable[str], look: Look, root: str = "") -> list[Group]:
    """`files` lie below the folder `root`. The groups come in the order of their paths."""
    files_in, folders_in = defaultdict(list), defaultdict(set)
    for file in files:
        files_in[file.rpartition("/")[0]].append(file)
    for folder in list(files_in):
        while folder != root:
            folders_in[parent := folder.rpartition("/")[0]].add(folder)
            folder = parent
    data_files: dict[str, list[str]] = {}
    found: dict[str, _Found] = {}
    for folder in sorted({root, *files_in, *folders_in}, key=len, reverse=True):  # deepest first
        own = sorted(files_in[folder])
        data_files |= (detached := _data_files(own))
        taken = {file for each in detached.values() for file in each}
        here = _among_files(folder, [file for file in own if file not in taken], look)
        for below in map(found.pop, sorted(folders_in[folder])):
            here.files += below.files
            here.studies += below.studies
            here.filled |= below.filled
        is_disc = any(file.rpartition("/")[2].upper() == "DICOMDIR" for file in own)
        found[folder] = _settled(folder, here, is_disc, look)

    top = found[root]
    groups = [_group(file, (file,), root, data_files.get(file, ())) for file in top.files]
    groups += [
        replace(_group(study.path, study.files, root), fills_folder=study.path in top.filled)
        for study in top.studies
        if not study.only_masks
    ]
    return sorted(groups, key=lambda group: group.path)


def join_channels(groups: list[Group], channels: Sequence[str]) -> list[Group]:
    """Neighbours whose names differ only in a channel's name or `_0000` index become one case.

    Their order is for the reader to decide.
    """
    if len(channels) < 2:
        return groups
    sets: dict[Path, list[Group]] = {}
    alone = []
    for group in groups:
        shared = without_channel(PurePosixPath(group.id).name, channels)
        if shared is None:
            alone.append(group)
        else:
            sets.setdefault(group.path.parent / shared, []).append(group)
    joined = [_joined(path, parts) for path, parts in sets.items()]
    return sorted([*joined, *alone], key=lambda group: group.path)


def _joined(path: Path, parts: list[Group]) -> Group:
    """Named by what the files' names share, or by their folder where that says the same."""
    folder, folder_id = parts[0].path.parent, PurePosixPath(parts[0].id).parent
    files = tuple(file for part in parts for file in part.files)
    data_files = tuple(file for part in parts for file in part.data_files)
    if path.name == folder.name:
        return Group(str(folder_id) if folder_id.name else folder.name, folder, files, data_files)
    return Group(str(folder_id / path.name), path, files, data_files)


def _group(path: str, files: tuple[str, ...], root: str, data: Collection[str] = ()) -> Group:
    folders = path.removeprefix(root).strip("/").split("/")[:-1]
    return Group("/".join([*folders, scan_stem(Path(path))]), Path(path), files, tuple(data))


def _data_files(files: list[str]) -> dict[str, list[str]]:
    """By the detached header of the same name."""
    headers = {HEADER_SUFFIX.sub("", file): file for file in files if HEADER_SUFFIX.search(file)}
    found = defaultdict(list)
    for file in files if headers else ():
        if header := headers.get(DATA_SUFFIX.sub("", file)):
            found[header].append(file)
    return found


def _among_files(folder: str, files: list[str], look: Look) -> _Found:
    """A scan's suffix is enough to make a case, so that a damaged file is not passed over."""
    scans = [file for file in files if SCAN_SUFFIX.search(file)]
    rest = [file for file in files if not SCAN_SUFFIX.search(file)]
    studies = studies_among(rest, look)
    if len(studies) == 1:
        studies = [replace(studies[0], path=folder)]
    if not studies:
        scans += [file for file, entry in look(rest).items() if _is_scan_without_suffix(entry)]
    return _Found(scans, studies)


def _settled(folder: str, found: _Found, is_disc: bool, look: Look) -> _Found:
    found.studies = merge_studies(found.studies)
    if found.studies and is_disc:  # its viewer has archives
        found.files = [file for file in found.files if _may_hold_scan(file, look)]
    if len(found.studies) == 1 and not found.files:
        found.studies = [replace(found.studies[0], path=folder)]
        found.filled = {folder}
    return found


def _is_scan_without_suffix(file: Entry) -> bool:
    kind = kind_of(file)
    # Spreadsheets, Slicer scenes and the like are zips too, with suffixes of their own.
    return kind in (*VOLUME_KINDS, "tar") or (kind == "zip" and not file.name.suffix[1:].isalpha())


def _may_hold_scan(file: str, look: Look) -> bool:
    try:
        with open_sources([*look([file]).values()]) as entries:
            return any(entry.kind != "other" for entry in entries)
    except Refused:
        return True
