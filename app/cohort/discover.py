"""From the paths that a user names to the cases they hold, each with its own id."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from app.cohort.case import Case, kind_at
from app.cohort.channels import join_channels
from app.cohort.listing import LIST_SUFFIXES, read_list
from app.cohort.studies import merge_studies, studies_among
from app.cohort.tree import search
from model.errors import Refused
from model.scans.names import SCAN_SUFFIX, scan_stem


def find_cases(
    paths: Sequence[Path], out: Path, channels: Sequence[str] = (), series: str | None = None
) -> list[Case]:
    """For a model with several `channels`, the files of one scan are joined into one case."""
    listed: list[Case] = []
    found: list[Case] = []
    slices: dict[Path, list[str]] = {}
    for path in dict.fromkeys(Path(os.path.abspath(path)) for path in paths):  # noqa: PTH100
        if path.is_dir():
            found += _cases_under(path, out)
        elif not path.is_file():
            raise Refused(f"There is no file or folder at {path}.")
        elif path.name.upper() == "DICOMDIR":
            found += _cases_under(path.parent, out)
        elif path.suffix.lower() in LIST_SUFFIXES:
            listed += read_list(path, series, several_channels=len(channels) > 1)
        elif not SCAN_SUFFIX.search(path.name) and kind_at(path) == "dicom":
            slices.setdefault(path.parent, []).append(str(path))
        else:
            found.append(_case(path, [path], path.parent))
    found += _cases_of_slices(slices)

    found = list({case.path: case for case in found}.values())
    if len(channels) > 1:
        found = join_channels(found, channels)
    cases = [*listed, *(replace(case, series=series) for case in found)]
    ((identity, count),) = Counter(case.identity for case in cases).most_common(1)
    if count > 1:
        raise Refused(f"'{identity}' is given more than once; give each scan an id of its own.")
    return _told_apart(cases)


def _cases_under(root: Path, out: Path) -> list[Case]:
    found = search(root, out)
    cases = [_case(file, [file], root) for file in found.files]
    cases += [_case(study.path, study.sources, root) for study in found.studies]
    if not cases:
        raise Refused(f"{root} holds no NIfTI, NRRD, MetaImage or DICOM scan, and no archive.")
    return sorted(cases, key=lambda case: case.path)


def _cases_of_slices(by_folder: dict[Path, list[str]]) -> list[Case]:
    """DICOM files named one by one, as by `study/*.dcm`."""
    studies = []
    for folder, files in by_folder.items():
        here = studies_among(files)
        if not here:
            raise Refused(f"{files[0]} is DICOM, but no image that can be read.")
        studies += [replace(here[0], path=folder)] if len(here) == 1 < len(files) else here
    return [_case(study.path, study.sources, study.path) for study in merge_studies(studies)]


def _case(path: Path, sources: Iterable[str | Path], root: Path) -> Case:
    """Its id is its path below the folder that was named, without the suffix."""
    folders = () if path == root else path.parent.relative_to(root).parts
    return Case("/".join([*folders, scan_stem(path)]), path, tuple(map(Path, sources)))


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
