"""Finds a dataset's cases and their masks, whichever layout its folder has."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from model.cases.case import Case, is_converted, kind_of
from model.cases.lists import PARTS_BY_WORD
from model.cases.match import Named, mask_name, masks_in, match_labels, path_of
from model.cases.names import (
    LABEL_WORDS,
    READABLE_SUFFIX,
    VOLUME_SUFFIX,
    file_stem,
    is_hidden,
    is_label_folder,
    scan_stem,
    words_of,
)
from model.cases.patients import Split
from model.errors import Refused
from model.scans.files.entry import file_entry
from model.scans.files.sources import walk
from model.scans.labels import MaskFiles
from model.train.dataset.description import Description, Listed
from model.train.dataset.problem import Problem
from model.train.dataset.results import labelled_results

# How a folder of images ends, and the part that it gives its cases unless a split is given.
_ENDINGS: dict[str, Split | None] = {"tr": None, "": None, "va": "val", "ts": "test"}
_MASK_FOLDERS = ("labels", "masks", "segmentations")


@dataclass
class Labelled:
    """The mappings are by case id."""

    cases: list[Case] = field(default_factory=list)  # several sources are several channels
    masks: dict[str, MaskFiles] = field(default_factory=dict)
    splits: dict[str, Split] = field(default_factory=dict)  # where the layout gives one
    problems: list[Problem] = field(default_factory=list)
    _ids: dict[str, str] = field(default_factory=dict)  # by their lower case

    def add(self, name: str, images: Sequence[Path], mask: MaskFiles, split: Split | None) -> None:
        if first := self._ids.get(name.casefold()):
            self.repeat(first, path_of(mask), split)
            return
        self._ids[name.casefold()], self.masks[name] = name, mask
        self.cases.append(Case(name, images[0], tuple(images)))
        self.splits |= {name: split} if split else {}

    def repeat(self, name: str, mask: Path, split: Split | None) -> None:
        first = path_of(self.masks[name])
        text = f"Its case already has the label {first.parent.name}/{first.name}."
        self.problems.append(Problem(mask, text, fatal=split != "test"))


def find_labelled(
    root: Path, description: Description, channels: Collection[str], labels: Collection[str]
) -> Labelled:
    """`channels` and `labels` are the names that are known before any file is read."""
    if not root.is_dir():
        raise Refused(f"There is no dataset folder at {root}.")
    found = Labelled()
    if results := list(labelled_results(root)):
        return Labelled([case for case, _ in results], {case.id: mask for case, mask in results})
    _add_listed(found, root, description)
    listed = set(found.splits.values()) | ({None} if found.cases else set())
    folders = {path.name.casefold(): path for path in root.iterdir() if path.is_dir()}
    paired = bool(found.cases)
    for ending, split in _ENDINGS.items():
        masks = next(filter(None, (folders.get(name + ending) for name in _MASK_FOLDERS)), None)
        if masks and (images := folders.get(f"images{ending}")) and split not in listed:
            _add_matched(found, _images_in(images), masks_in(masks, archives=True), labels, split)
            paired = True
    if not paired:
        _add_matched(found, *_side_by_side(root, labels), labels, None)
        found.splits = _parts_by_folder(found.cases)
    if not found.cases and not (paired and found.problems):
        raise Refused(
            f"{root} has no labelled cases: neither in images/ and labels/, nor in imagesTr/ and"
            " labelsTr/, nor as scans with masks beside them. If the masks are named after their"
            " structures, name those with --labels."
        )
    found.cases = sorted((_without_masks(c, channels) for c in found.cases), key=lambda c: c.id)
    return found


def endings(case: Case) -> tuple[str, ...]:
    """What tells its image files apart, such as "0000" or "flair"."""
    prefix = re.compile(f"^{re.escape(case.id.rpartition('/')[2])}[-_. ]?", re.IGNORECASE)
    return tuple(prefix.sub("", scan_stem(image)) for image in case.sources)


def _without_masks(case: Case, channels: Collection[str]) -> Case:
    """A mask left among the images, as BraTS's `_seg` is, would give the network its answer.

    It stays only if the user names it among the `channels`.
    """
    words = LABEL_WORDS - {channel.casefold() for channel in channels}
    named = zip(case.sources, endings(case), strict=True)
    images = tuple(image for image, ending in named if words.isdisjoint(words_of(ending)))
    return replace(case, path=images[0], sources=images) if images else case


def _add_listed(found: Labelled, root: Path, description: Description) -> None:
    lists: list[tuple[Split | None, Iterable[tuple[str | None, Listed]]]] = [
        (None, description.dataset.items()),
        (None, ((None, entry) for entry in description.training)),
        ("val", ((None, entry) for entry in description.validation)),
        ("test", ((None, entry) for entry in description.test)),
    ]
    entries = [(split, name, *_paths(root, entry)) for split, own in lists for name, entry in own]
    stems = Counter(scan_stem(images[0]) for *_, images in entries)
    for split, given, label, images in entries:
        name = Path(given).name if given else scan_stem(images[0])
        if not images[0].exists():  # nnU-Net v1 lists a name without its channel numbers
            images = sorted(images[0].parent.glob(f"{glob.escape(name)}_0???.*")) or images
        in_own_folder = not given and stems[name] > 1 and images[0].parent == label.parent
        found.add(label.parent.name if in_own_folder else name, images, label, split)


def _paths(root: Path, entry: Listed) -> tuple[Path, list[Path]]:
    names = [entry.image] if isinstance(entry.image, str) else entry.image
    label, *images = (root / path.replace("\\", "/") for path in (entry.label, *names))
    return label, images


def _add_matched(
    found: Labelled,
    images: Mapping[str, list[Path]],
    masks: Sequence[Named],
    labels: Collection[str],
    split: Split | None,
) -> None:
    matches = match_labels(images, masks, labels)
    unpaired = [Problem(images[scan][0], "It has no label.") for scan in matches.unlabelled]
    for name, mask in matches.masks.items():
        if sources := [path for scan in matches.scans[name] for path in images[scan]]:
            found.add(name, sources, mask, split)
        else:
            unpaired.append(Problem(path_of(matches.masks[name]), "It has no image."))
    for name, path in matches.repeated:
        if name in found.masks:
            found.repeat(name, path, split)
    found.problems += unpaired if split != "test" else []


def _images_in(folder: Path) -> dict[str, list[Path]]:
    """Each file and each folder in it is one image, or one channel of one."""
    images: dict[str, list[Path]] = defaultdict(list)
    for path in _scans_in(folder):
        images[scan_stem(path)] += _channel_files(path) or [path]
    return images


def _channel_files(image: Path) -> list[Path]:
    """A folder's volume files, unless they lie beside DICOM, where one may well be a mask."""
    if not image.is_dir():
        return []
    volumes = [path for path in _scans_in(image) if VOLUME_SUFFIX.search(path.name)]
    others = (path for path in walk(image) if path not in volumes)
    return [] if volumes and "dicom" in map(kind_of, others) else volumes


def _scans_in(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if not is_hidden(path.name)
        and (path.is_dir() or READABLE_SUFFIX.search(path.name))
        and not is_converted(path)
    ]


def _side_by_side(root: Path, labels: Collection[str]) -> tuple[dict[str, list[Path]], list[Named]]:
    """For masks that lie beside their scans, in one folder or in a folder for each case."""
    from model.cases.find import find_cases  # the other layouts need no DICOM library

    masks: list[Path] = []
    try:
        cases = find_cases([root], on_masks=masks.extend)
    except Refused:
        return {}, []
    structures = [words_of(name) for name in labels]
    images: dict[str, list[Path]] = defaultdict(list)
    top = Path(os.path.abspath(root))  # noqa: PTH100
    for case in cases:
        words = words_of(file_stem(case.path))
        if case.path.is_file() and any(words[-len(own) :] == own for own in structures):
            masks.append(case.path)
        elif not is_converted(case.path):
            # A study that shares its folder with a mask comes as its slices, which are no channels.
            source = Path(os.path.commonpath(case.sources))
            images[case.id].append(root / source.relative_to(top))
    named = [(mask_name(path.relative_to(top)), root / path.relative_to(top)) for path in masks]
    if len(match_labels(images, named, labels).unlabelled) == len(images):
        images = _without_scan_folder(images, [path.relative_to(top) for path in masks])
    for scan in match_labels(images, named, labels).unlabelled:
        named += [(scan, path) for path in _dicom_masks(images[scan])]
    return images, sorted(named)


def _without_scan_folder(
    images: dict[str, list[Path]], masks: Sequence[Path]
) -> dict[str, list[Path]]:
    """`scans/p1` is `p1` where `masks/` lies beside `scans/`, whatever that folder is called."""
    depths = {at for mask in masks for at, name in enumerate(mask.parts) if is_label_folder(name)}
    if len(depths) != 1:
        return images
    (depth,), folders, shorter = depths, set(), {}
    for name, sources in images.items():
        parts = name.split("/")
        folders.update(parts[depth : depth + 1])
        shorter["/".join(parts[:depth] + parts[depth + 1 :])] = sources
    return shorter if len(folders) == 1 and len(shorter) == len(images) else images


def _parts_by_folder(cases: Sequence[Case]) -> dict[str, Split]:
    """Cases in `val/` and `test/` were set aside by the user. The rest may still be drawn."""
    parts = {case.id: PARTS_BY_WORD.get(case.id.split("/")[0].casefold()) for case in cases}
    return {name: part for name, part in parts.items() if part in ("val", "test") and "/" in name}


def _dicom_masks(sources: Sequence[Path]) -> list[Path]:
    from model.cases.dicom import is_dicom_mask

    files = (file for source in sources for file in (walk(source) if source.is_dir() else [source]))
    return [file for file in files if is_dicom_mask(file_entry(file, file.name))]
