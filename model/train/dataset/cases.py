"""Pairing images with labels by name, whichever of the layouts the folder has."""

import glob
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from model.cases.case import is_converted
from model.cases.names import (
    LABEL_WORDS,
    READABLE_SUFFIX,
    VOLUME_SUFFIX,
    mask_stem,
    scan_stem,
)
from model.errors import Refused
from model.scans.files.entry import file_entry, identify
from model.scans.files.sources import walk
from model.train.dataset.description import Description, Listed

Split = Literal["train", "val", "test"]

# Each folder of images, its labels, and the part that it gives its cases unless a split is given.
FOLDERS: list[tuple[str, str, Split | None]] = [
    ("imagestr", "labelstr", None),
    ("images", "labels", None),
    ("imagesva", "labelsva", "val"),
    ("imagests", "labelsts", "test"),
]
_IMAGE_WORD = re.compile(r"^(image|img|volume|scan)([-_. ]|(?=\d))")
_SEPARATOR = re.compile(r"[-_. ]")


@dataclass(frozen=True)
class Case:
    name: str
    images: tuple[Path, ...]  # files or folders; several for several channels
    label: Path
    part: Split | None = None

    @property
    def endings(self) -> tuple[str, ...]:
        """What tells its image files apart, such as "0000" or "flair"."""
        prefix = re.compile(f"^{re.escape(self.name)}[-_. ]?", re.IGNORECASE)
        return tuple(prefix.sub("", scan_stem(image)) for image in self.images)

    def without_masks(self, channels: Collection[str]) -> "Case":
        """A mask left among the images, as BraTS's `_seg` is, would give the network its answer.

        It stays only if the user names it among the `channels`.
        """
        words = {*LABEL_WORDS} - {channel.casefold() for channel in channels}
        endings = zip(self.images, self.endings, strict=True)
        images = (
            i for i, ending in endings if words.isdisjoint(_SEPARATOR.split(ending.casefold()))
        )
        return replace(self, images=tuple(images) or self.images)


@dataclass(frozen=True, order=True)
class Problem:
    """Anything that is `fatal` stops the run; the rest is worth a look."""

    path: Path
    text: str
    fatal: bool = True


def find_cases(root: Path, description: Description) -> tuple[list[Case], list[Problem]]:
    if not root.is_dir():
        raise Refused(f"There is no dataset folder at {root}.")
    folders = {path.name.casefold(): path for path in root.iterdir() if path.is_dir()}
    listed = [*((None, entry) for entry in description.training), *description.dataset.items()]
    cases = [_listed_case(root, name, entry) for name, entry in listed]
    problems: list[Problem] = []
    for images, labels, part in FOLDERS:
        if images in folders and labels in folders and (part or not listed):
            paired, unpaired = _pair(folders[images], folders[labels], part)
            cases += paired
            problems += unpaired if part != "test" else []
    if not cases and not problems:
        raise Refused(f"{root} has no cases in images/ and labels/, or imagesTr/ and labelsTr/.")

    unique: dict[str, Case] = {}
    for case in cases:
        if (first := unique.setdefault(case.name.casefold(), case)) is not case:
            text = f"Its case already has the label {first.label.parent.name}/{first.label.name}."
            problems.append(Problem(case.label, text, fatal=case.part != "test"))
    return sorted(unique.values(), key=lambda case: case.name), problems


def _listed_case(root: Path, name: str | None, entry: Listed) -> Case:
    names = [entry.image] if isinstance(entry.image, str) else entry.image
    label, *images = (root / path.replace("\\", "/") for path in (entry.label, *names))
    name = Path(name).name if name else scan_stem(images[0])
    if not images[0].exists():  # nnU-Net v1 lists a name without its channel numbers
        images = sorted(images[0].parent.glob(f"{glob.escape(name)}_0???.*")) or images
    return Case(name, tuple(images), label)


def _pair(images: Path, labels: Path, part: Split | None) -> tuple[list[Case], list[Problem]]:
    """An image belongs to the label with the longest name that its own begins with."""
    named = [(mask_stem(path), path) for path in _scans_in(labels)]
    known = {name.casefold() for name, _ in named}
    images_of: defaultdict[str, list[Path]] = defaultdict(list)
    problems = []
    for image in _scans_in(images):
        own = scan_stem(image).casefold()
        starts = [*_starts(own), *_starts(_IMAGE_WORD.sub("", own))]
        if owner := next((start for start in starts if start in known), None):
            images_of[owner] += _channel_files(image) or [image]
        else:
            problems.append(Problem(image, f"It has no label in {labels.name}/."))
    cases = []
    for name, label in named:
        if found := images_of[name.casefold()]:
            cases.append(Case(name, tuple(found), label, part))
        else:
            problems.append(Problem(label, f"It has no image in {images.name}/."))
    return cases, problems


def _channel_files(image: Path) -> list[Path]:
    """A folder's volume files, unless they lie beside DICOM, where one may well be a mask."""
    if not image.is_dir():
        return []
    volumes = [path for path in _scans_in(image) if VOLUME_SUFFIX.search(path.name)]
    others = (file_entry(path, path.name) for path in walk(image) if path not in volumes)
    return [] if volumes and any(identify(one).kind == "dicom" for one in others) else volumes


def _starts(name: str) -> list[str]:
    """The name, and the name up to each separator, longest first."""
    return [name, *(name[: cut.start()] for cut in reversed([*_SEPARATOR.finditer(name)]))]


def _scans_in(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if not path.name.startswith((".", "__MACOSX"))
        and (path.is_dir() or READABLE_SUFFIX.search(path.name))
        and not is_converted(path)
    ]
