"""Pairs scans or predictions with their masks, by name and never by position in a list."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from model.cases.case import is_clutter, is_converted
from model.cases.names import (
    DATA_SUFFIX,
    IMAGE_WORDS,
    LABEL_WORDS,
    READABLE_SUFFIX,
    SCAN_SUFFIX,
    VOLUME_SUFFIX,
    is_hidden,
    is_label_folder,
    mask_stem,
    words_of,
)
from model.scans.files.entry import file_entry
from model.scans.files.sources import walk

Named = tuple[str, Path]  # a mask's path below its folder, without the words that mark a mask

_SEPARATOR = re.compile(r"[-_. /]")
_IMAGE_WORD = re.compile(rf"(^|(?<=/))({'|'.join(sorted(IMAGE_WORDS))})([-_. ]|(?=\d))")
_CHANNEL_INDEX = re.compile(r"00\d\d")


@dataclass
class Matches:
    """By the id of each case that has a mask."""

    masks: dict[str, Path | dict[str, Path]] = field(default_factory=dict)  # or one per structure
    scans: dict[str, list[str]] = field(default_factory=dict)  # empty where none was found
    unlabelled: list[str] = field(default_factory=list)  # scans without a mask
    repeated: list[tuple[str, Path]] = field(default_factory=list)  # a case's further masks


def path_of(mask: Path | Mapping[str, Path]) -> Path:
    """The file by which to name a mask that may be several."""
    return mask if isinstance(mask, Path) else next(iter(mask.values()))


def masks_in(folder: Path, *, archives: bool = False) -> list[Named]:
    """Every mask below a folder. A `mask.nii.gz` stands for its whole folder, as in a result."""
    files = [
        path
        for path in sorted(walk(folder))
        if not any(map(is_hidden, path.relative_to(folder).parts)) and not is_converted(path)
    ]
    results = {path.parent for path in files if path.name == "mask.nii.gz"}
    return [
        (mask_name(path.relative_to(folder)), path)
        for path in files
        if (path.name == "mask.nii.gz" or path.parent not in results) and _is_mask(path, archives)
    ]


def mask_name(path: Path) -> str:
    """`p1_seg.nii`, `p1/segmentation.nii` and `p1/p1_mask.nii` are all `p1`."""
    folders = [folder for folder in path.parent.parts if not is_label_folder(folder)]
    stem = mask_stem(path)
    says_nothing = LABEL_WORDS.issuperset(words_of(stem)) or [stem] == folders[-1:]
    return "/".join(folders if folders and says_nothing else [*folders, stem])


def match_labels(
    ids: Iterable[str], masks: Sequence[Named], names: Collection[str] = ()
) -> Matches:
    """A scan belongs to the mask with the longest name that its own id begins with.

    Masks that no scan claims may be the structures of one case, as `p1/vessel` and `p1/plaque` or
    `vessel_p1` are. The labels' `names`, where they are known, help to tell.
    """
    matches = Matches()
    spelling: dict[str, str] = {}
    for name, mask in masks:
        if (first := spelling.setdefault(name.casefold(), name)) in matches.masks:
            matches.repeated.append((first, mask))
        else:
            matches.masks[name], matches.scans[name] = mask, []
    for scan in ids:
        owner = next((spelling[key] for key, _ in _beginnings(scan) if key in spelling), None)
        (matches.scans[owner] if owner else matches.unlabelled).append(scan)
    _match_structures(matches, names)
    return matches


def join_structures(masks: Sequence[Named], names: Collection[str]) -> dict[str, dict[str, Path]]:
    """The cases whose files end in the labels' `names`, if some case has several such files."""
    endings = "|".join(r"[-_. ]".join(map(re.escape, words_of(name))) for name in names)
    pattern = re.compile(rf"(.+?)[-_. /]({endings})", re.IGNORECASE)
    structures: dict[str, dict[str, Path]] = defaultdict(dict)
    for name, path in masks:
        if names and (found := pattern.fullmatch(name)):
            structures[mask_name(Path(f"{found[1]}.nii"))][found[2]] = path
    return structures if any(len(own) > 1 for own in structures.values()) else {}


def ending(scan: str, case: str) -> str:
    """What a matched scan's id says beyond its case, such as its channel."""
    rest = next(rest for key, rest in _beginnings(scan) if key == case.casefold())
    return rest.removeprefix(PurePosixPath(case).name.casefold()).strip("-_. /")


def _is_mask(path: Path, archives: bool) -> bool:
    if VOLUME_SUFFIX.search(path.name):
        return True
    if SCAN_SUFFIX.search(path.name):
        return archives and bool(READABLE_SUFFIX.search(path.name))
    if DATA_SUFFIX.search(path.name) or is_clutter(path):
        return False
    from model.cases.dicom import is_dicom_mask

    return is_dicom_mask(file_entry(path, path.name))


def _beginnings(scan: str) -> Iterator[tuple[str, str]]:
    """Each way to part an id into its case and the rest, the longest case first."""
    own = scan.casefold()
    for name in dict.fromkeys([own, _IMAGE_WORD.sub("", own)]):
        yield name, ""
        for cut in reversed([*_SEPARATOR.finditer(name)]):
            yield name[: cut.start()], name[cut.end() :]


def _spans(name: str) -> list[tuple[str, str]]:
    """Each run of a name's words with the other words, the longest run first."""
    cuts = [-1, *(cut.start() for cut in _SEPARATOR.finditer(name)), len(name)]
    spans = [(start + 1, end) for at, start in enumerate(cuts) for end in cuts[at + 1 :]]
    parts = [(name[start:end], f"{name[:start]} {name[end:]}") for start, end in spans]
    return sorted(parts, key=lambda part: -len(part[0]))


def _structure(rest: str, case: str) -> str:
    """The case may be named twice, as in `p1/p1_vessel`."""
    words = f" {' '.join(word for word in words_of(rest) if word not in LABEL_WORDS)} "
    return "_".join(words.replace(f" {' '.join(words_of(PurePosixPath(case).name))} ", " ").split())


def _may_be_channel(case: str, rest: str) -> bool:
    """`p1_t2` may be a channel of `p1`, but `case_1` is none of `case`."""
    numbered = re.search(r"\d", _CHANNEL_INDEX.sub("", rest))
    return not numbered or (bool(re.search(r"\d", case)) and not rest.isdecimal())


def _match_structures(matches: Matches, names: Collection[str]) -> None:
    scans_of: dict[str, dict[str, None]] = defaultdict(dict)
    for scan in matches.unlabelled:
        for key, rest in _beginnings(scan):
            if _may_be_channel(key, rest):
                scans_of[key][scan] = None
    found: dict[str, dict[str, str]] = defaultdict(dict)  # by case and structure, the mask's name
    for name in (name for name, scans in matches.scans.items() if scans_of and not scans):
        for case, rest in _spans(name):
            if case.casefold() in scans_of:
                found[case].setdefault(_structure(rest, case), name)
                break
    seen = {structure for own in found.values() for structure in own}
    structures = {"_".join(words_of(name)) for name in names}
    structures.update(structure for own in found.values() if len(own) > 1 for structure in own)
    claimed: set[str] = set()
    for case, own in sorted(found.items(), key=lambda item: -len(item[0])):
        (first, name), *_ = own.items()
        scans = [scan for scan in scans_of[case.casefold()] if scan not in claimed]
        named = first in structures and all(re.search(r"[^\W\d]", each) for each in own)
        # A lone file is the case's whole mask if its folder says so, or if all are named alike.
        whole = len(own) == 1 and (name.startswith(f"{case}/") or len(seen) == 1)
        if scans and case not in matches.masks and (named or whole):
            files = {structure: path_of(matches.masks[name]) for structure, name in own.items()}
            for name in own.values():
                del matches.masks[name], matches.scans[name]
            matches.masks[case], matches.scans[case] = files if named else files[first], scans
            claimed.update(scans)
    matches.unlabelled = [scan for scan in matches.unlabelled if scan not in claimed]
