"""Joins the files that are one scan's channels. Their order is for the reader to decide."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from app.cohort.case import Case
from model.scans.channels import without_channel
from model.scans.names import LABEL_WORDS


def join_channels(cases: list[Case], channels: Sequence[str]) -> list[Case]:
    """Neighbours whose names differ only in a channel's name or `_0000` index become one case.

    A label file among them, such as BraTS's `_seg`, is left out.
    """
    groups: dict[Path, list[Case]] = {}
    alone = []
    for case in cases:
        name = PurePosixPath(case.id).name
        shared = without_channel(name, channels)
        if shared is None:
            alone.append(case)
        else:
            groups.setdefault(case.path.parent / shared, []).append(case)
    alone = [case for case in alone if not _labels_one_of(case, groups)]
    joined = [_joined(path, group) for path, group in groups.items()]
    return sorted([*joined, *alone], key=lambda case: case.path)


def _labels_one_of(case: Case, groups: dict[Path, list[Case]]) -> bool:
    match = re.fullmatch(r"(.*?)[\W_]*([^\W_]+)", PurePosixPath(case.id).name)
    return bool(
        match and match[2].casefold() in LABEL_WORDS and case.path.parent / match[1] in groups
    )


def _joined(path: Path, group: list[Case]) -> Case:
    """Named by what the files' names share, or by their folder where that says the same."""
    first = group[0]
    folder, folder_id = first.path.parent, PurePosixPath(first.id).parent
    sources = tuple(source for case in group for source in case.sources)
    if path.name == folder.name:
        return Case(str(folder_id) if folder_id.name else folder.name, folder, sources)
    return Case(str(folder_id / path.name), path, sources)
