"""What a dataset's channels and label values stand for."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.card import CAROTID_LABELS
from model.errors import Refused
from model.scans.files.sources import open_sources
from model.scans.formats.header import read_header
from model.scans.segments import original_name, plain_name, segments_in
from model.tasks import Task
from model.train.dataset.cases import Case
from model.train.dataset.description import Description
from model.train.options import Options
from model.train.run import IGNORED


@dataclass(frozen=True)
class Meaning:
    channels: tuple[str, ...]
    names: dict[int, str]  # by value in the files, without background; empty if nothing says
    regions: dict[str, tuple[int, ...]] = field(default_factory=dict)
    ignored: int | None = None  # the value of voxels that nobody labelled

    def __post_init__(self) -> None:
        if len(self.names) >= IGNORED or not all(0 < value < 2**16 for value in self.names):
            raise Refused(f"There can be {IGNORED - 1} labels, with values from 1 to 65535.")
        for kind, names in (("labels", [*self.names.values()]), ("channels", self.channels)):
            if len({name.casefold() for name in names}) < len(names):
                raise Refused(f"Two {kind} have the same name among {', '.join(names)}.")

    @property
    def is_carotid(self) -> bool:
        return {name.casefold() for name in self.names.values()} == {*CAROTID_LABELS.values()}

    @property
    def labels(self) -> dict[int, str]:
        """The model's labels: the files' own, but that vessel is always 1 and plaque 2."""
        return CAROTID_LABELS if self.is_carotid else dict(sorted(self.names.items()))

    def classes(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        """A label file's values as the network's class indices."""
        order = [name.casefold() for name in self.labels.values()]
        table = np.zeros(2**16, np.uint8)
        for value, name in self.names.items():
            table[value] = order.index(name.casefold()) + 1
        if self.ignored:
            table[self.ignored] = IGNORED
        return table[values]


def meaning_of(
    description: Description, cases: Sequence[Case], options: Options, task: Task
) -> Meaning:
    """Flags come first, then `dataset.json`, then the preset, then the files themselves."""
    channels = named_channels(description, options) or _channels_of(cases, task)
    if options.labels:
        return Meaning(channels, _parse_labels(options.labels))
    if not description.labels:
        return Meaning(channels, task.labels or _segment_names(cases))

    named = {name: values for name, values in description.labels.items() if any(values)}
    if not named:
        raise Refused("dataset.json names no label but background.")
    ignored = named.pop("ignore", [None])[0]
    names = {value: f"label_{value}" for values in named.values() for value in values if value}
    names |= {values[0]: name for name, values in named.items() if len(values) == 1}
    regions = {name: tuple(filter(None, v)) for name, v in named.items() if len(v) > 1}
    if lost := named.keys() - {*names.values(), *regions}:
        raise Refused(f"In dataset.json, label {min(lost)} shares its value with another.")
    return Meaning(channels, names, regions, ignored)


def named_channels(description: Description, options: Options) -> tuple[str, ...]:
    listed = (name for _, name in sorted(description.channels.items()))
    return tuple(_words(options.channels) or listed)


def with_values(meaning: Meaning, values: set[int]) -> Meaning:
    """Where nothing names the labels, they are whatever values the files hold."""
    return replace(meaning, names=meaning.names or {value: f"label_{value}" for value in values})


def _words(text: str | None) -> list[str]:
    return [word.strip() for word in (text or "").split(",") if word.strip()]


def _parse_labels(text: str) -> dict[int, str]:
    names = {}
    for position, word in enumerate(_words(text), start=1):
        numbered = re.fullmatch(r"(\d+)\s*=\s*(.+)", word)
        value, name = (int(numbered[1]), numbered[2]) if numbered else (position, word)
        if value in names:
            raise Refused(f"--labels names the value {value} twice.")
        names[value] = name
    return names


def _channels_of(cases: Sequence[Case], task: Task) -> tuple[str, ...]:
    usual = Counter(case.endings for case in cases).most_common(1)
    endings = usual[0][0] if usual else ()
    if len(endings) > 1 and len(endings) != len(task.channels):
        return endings
    return task.channels or ("image",)


def _segment_names(cases: Sequence[Case]) -> dict[int, str]:
    """Slicer numbers segments in the order of drawing, so only their names are kept."""
    names: set[str] = set()
    numbered = {case for case in cases if not case.label.name.casefold().endswith(".nrrd")}
    for case in (case for case in cases if case not in numbered):
        # A damaged file is listed with the other problems, when its case is read.
        with suppress(Refused, ValueError), open_sources([case.label]) as entries:
            for header in (read_header(e, entries) for e in entries if e.kind == "nrrd"):
                segments = segments_in(header.fields)
                names |= {segment.name.strip().casefold() for segment in segments}
                numbered |= set() if segments else {case}
    spellings = {plain_name(name): name for name in sorted(names)}
    copies = {plain for plain in spellings if original_name(plain) in spellings.keys() - {plain}}
    names = {name for plain, name in spellings.items() if plain not in {*copies, "background"}}
    if names == {*CAROTID_LABELS.values()}:
        return CAROTID_LABELS
    if numbered and len(names) > 1:
        raise Refused(
            f"{min(case.label.name for case in numbered)} has numbers where other labels have the"
            f" segments {', '.join(sorted(names))}; say which number is which with --labels."
        )
    return dict(enumerate(sorted(names), start=1))
