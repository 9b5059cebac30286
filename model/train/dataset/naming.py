"""Where a dataset's channels and labels get their names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from model.card import ModelCard
from model.cases.case import Case
from model.cases.match import path_of
from model.cases.names import VOLUME_SUFFIX
from model.errors import Refused
from model.labels import LabelScheme, is_default_name, split_names
from model.scans.labels import MaskFiles, segment_names
from model.tasks import Task
from model.train.dataset.description import Description
from model.train.dataset.layouts import endings
from model.train.options import Options


def given_channels(description: Description, options: Options) -> tuple[str, ...]:
    listed = (name for _, name in sorted(description.channels.items()))
    return tuple(split_names(options.channels) or listed)


def channel_names(
    given: tuple[str, ...], cases: Sequence[Case], task: Task, parent: ModelCard | None
) -> tuple[str, ...]:
    """Those that were `given`, else the preset's, else the files' own, else the parent's."""
    usual = Counter(map(endings, cases)).most_common(1)
    own = usual[0][0] if usual else ()
    if len(own) < 2 or len(own) == len(task.channels):
        own = task.channels or (parent.channel_names if parent else ("image",))
    names = given or own
    if len({name.casefold() for name in names}) < len(names):
        raise Refused(f"Two channels have the same name among {', '.join(names)}.")
    return names


def given_labels(description: Description, labels: str | None) -> LabelScheme | None:
    """By `--labels`, else by `dataset.json`."""
    return LabelScheme.parse(labels) if labels else description.scheme()


def expected_labels(task: Task, parent: ModelCard | None) -> LabelScheme:
    """Where nothing is given: as the parent's dataset was labelled, unless a preset has others."""
    if parent is None or (task.labels and task.labels != parent.labels):
        return LabelScheme(task.labels or {})
    stored = parent.training_data.labels
    scheme = LabelScheme.of_stored(stored) if stored else LabelScheme(parent.labels)
    return scheme if scheme.is_carotid else replace(scheme, regions=parent.regions)


def found_labels(masks: Mapping[str, MaskFiles], expected: LabelScheme) -> LabelScheme:
    """The `expected` ones, unless the masks' segments or files are named otherwise."""
    names: set[str] = set()
    numbered = []
    for mask in masks.values():
        found = None
        if not _is_plain(mask):
            with suppress(Refused):  # it is listed with the other problems, when its case is read
                found = segment_names(mask)
        names.update(found or ())
        if found is None or any(map(is_default_name, found)):
            numbered.append(path_of(mask).name)
    scheme = LabelScheme.of_segments(names)
    if expected.names and all(
        expected.value_named(name) is not None for name in scheme.names.values()
    ):
        return expected
    if numbered and len(scheme.names) > 1 and not scheme.is_carotid:
        raise Refused(
            f"{min(numbered)} has numbers where other labels have the segments"
            f" {', '.join(scheme.names.values())}; say which number is which with --labels."
        )
    return scheme


def _is_plain(mask: MaskFiles) -> bool:
    """Spares opening the formats that cannot name anything."""
    suffix = None if isinstance(mask, Mapping) else VOLUME_SUFFIX.search(mask.name)
    return suffix is not None and suffix[1].lower() not in ("nrrd", "nhdr")
