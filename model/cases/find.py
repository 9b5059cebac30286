"""From the paths that a user names to the cases they hold, each with its own id."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from model.cases.case import Case, is_clutter, kind_of
from model.cases.dicom import merge_studies, studies_among
from model.cases.group import Group, group_tree, join_channels
from model.cases.lists import LIST_SUFFIXES, read_list
from model.cases.names import SCAN_SUFFIX, is_hidden, masks_among, scan_stem
from model.errors import Refused
from model.scans.files.entry import Entry, file_entry

Skip = Callable[[Path], bool]


@dataclass
class _Tree:
    root: str
    files: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # folders
    unreadable: list[str] = field(default_factory=list)


def find_cases(
    paths: Sequence[Path],
    channels: Sequence[str] = (),
    series: str | None = None,
    *,
    skip: Skip = lambda _: False,
    out: Path | None = None,
    on_masks: Callable[[list[Path]], None] = lambda _: None,
) -> list[Case]:
    """For a model with several `channels`, the files of one scan are joined into one case.

    `skip` says which folders to keep out of every case, such as those that hold results.
    What is later written to the folder `out` will be no part of a case either.
    `on_masks` hears of the files that were passed over because they are named as masks.
    """
    listed: list[Case] = []
    named: list[_Tree | str] = []
    slices: dict[Path, list[str]] = {}
    for path in dict.fromkeys(Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100
        if path.is_dir():
            named.append(_walk(path, skip))
        elif not path.is_file():
            raise Refused(f"There is no file or folder at {path}.")
        elif path.name.upper() == "DICOMDIR":
            named.append(_walk(path.parent, skip))
        elif path.suffix.lower() in LIST_SUFFIXES:
            listed += read_list(path, series, several_channels=len(channels) > 1)
        elif not SCAN_SUFFIX.search(path.name) and kind_of(path) == "dicom":
            slices.setdefault(path.parent, []).append(path.as_posix())
        else:
            named.append(path.as_posix())

    trees = [one for one in named if isinstance(one, _Tree)]
    files = [file for one in named for file in ([one] if isinstance(one, str) else one.files)]
    masks = masks_among(files + [file for each in slices.values() for file in each], channels)
    groups = [group for one in named for group in _groups_in(one, masks)]
    groups = list({group.path: group for group in groups + _groups_of_slices(slices)}.values())
    left_out = [*masks, *(folder for tree in trees for folder in tree.skipped)]
    mixed = {folder for path in map(Path, left_out) for folder in (path, *path.parents)}
    sources = {group.files: (group.path,) for group in groups if _is_whole(group, mixed, out)}
    cases = listed + [
        Case(one.id, one.path, sources.get(one.files) or tuple(map(Path, one.files)), series)
        for one in join_channels(groups, channels)
    ]
    if not cases:
        raise Refused("The only volumes that were found are named as masks, and no scan is.")
    ((identity, count),) = Counter(case.identity for case in cases).most_common(1)
    if count > 1:
        raise Refused(f"'{identity}' is given more than once; give each scan an id of its own.")
    if masks:
        on_masks(sorted(map(Path, masks)))
    return _told_apart(cases)


def _is_whole(group: Group, mixed: set[Path], out: Path | None) -> bool:
    """Whether the reader can be handed its folder, rather than each of its files."""
    if not group.fills_folder or group.path in mixed:
        return False
    return not (out and out.resolve().is_relative_to(group.path.resolve()))


def _walk(root: Path, skip: Skip) -> _Tree:
    """Leaves out hidden files and clutter. Links are followed, but not in circles."""
    tree = _Tree(root.as_posix().rstrip("/"))

    def enter(folder: Path, above: frozenset[Path]) -> None:
        if (real := folder.resolve()) in above or skip(folder):
            tree.skipped.append(folder.as_posix())
            return
        try:
            entries = [entry for entry in os.scandir(folder) if not is_hidden(entry.name)]
        except PermissionError:
            tree.unreadable.append(folder.as_posix())
            return
        for entry in entries:
            if entry.is_dir():
                enter(Path(entry.path), above | {real})
            elif not is_clutter(entry.path):
                tree.files.append(entry.path.replace(os.sep, "/"))

    enter(root, frozenset())
    return tree


def _look(files: Iterable[str]) -> dict[str, Entry]:
    return {file: file_entry(Path(file), file) for file in files}


def _groups_in(named: _Tree | str, masks: set[str]) -> list[Group]:
    if isinstance(named, str):
        return [] if named in masks else [Group(scan_stem(Path(named)), Path(named), (named,))]
    files = [file for file in named.files if file not in masks]
    # A folder that cannot be read stands as an archive would: reading it fails, and gives it a row.
    stand_ins = {f"{folder}.zip": folder for folder in named.unreadable}
    root = named.root if named.root not in named.unreadable else named.root.rpartition("/")[0]
    groups = [
        replace(group, path=Path(folder), files=(folder,))
        if (folder := stand_ins.get(group.files[0]))
        else group
        for group in group_tree([*files, *stand_ins], _look, root)
    ]
    if not groups and len(files) == len(named.files):
        raise Refused(
            f"{named.root} holds no NIfTI, NRRD, MetaImage or DICOM scan, and no archive."
        )
    return groups


def _groups_of_slices(by_folder: dict[Path, list[str]]) -> list[Group]:
    """DICOM files named one by one, as by `study/*.dcm`."""
    studies = []
    for folder, files in by_folder.items():
        here = studies_among(files, _look)
        if not here:
            raise Refused(f"{files[0]} is DICOM, but no image that can be read.")
        studies += [replace(here[0], path=str(folder))] if len(here) == 1 < len(files) else here
    return [
        Group(scan_stem(Path(study.path)), Path(study.path), study.files)
        for study in merge_studies(studies)
    ]


def _told_apart(cases: list[Case]) -> list[Case]:
    """Equal ids gain the names of their folders, as far up as it takes to tell them apart."""
    namesakes: dict[str, list[Case]] = {}
    for case in cases:
        if not case.id_given:
            namesakes.setdefault(case.id, []).append(case)
    renamed = {}
    for name, group in namesakes.items():
        bases = [case.path.parents[name.count("/")] for case in group if case.path.name]
        if len(bases) > 1:
            shared = os.path.commonpath(bases)
            for case, base in zip(group, bases, strict=True):
                renamed[case] = replace(case, id=(base.relative_to(shared) / name).as_posix())
    return [renamed.get(case, case) for case in cases]
