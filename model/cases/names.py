"""What a file's name says: that it is a scan, a mask or clutter, and of which case and channel.

The readers go by a file's content instead.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePath

LABEL_WORDS = frozenset(
    {"segmentation", "segmentations", "seg", "mask", "masks", "label", "labels", "labelmap"}
    | {"gt", "truth", "groundtruth", "annotation", "annotations", "segm", "dseg"}
)
IMAGE_WORDS = frozenset({"image", "imaging", "img", "volume", "scan"})
# BraTS renamed its sequences in 2023, and both sets of names are in use.
_SYNONYMS = ({"t1", "t1n", "t1w"}, {"t1c", "t1ce", "t1gd"}, {"t2", "t2w"}, {"t2f", "flair"})

_VOLUMES = "nii|hdr|nrrd|nhdr|mha|mhd"
_ARCHIVES = "zip|tar|tgz|tbz2?|txz"
_UNOPENABLE = "zipx|7z|rar|iso"  # worth a refusal, where passing over one would lose a scan
_COMPRESSED = r"(\.(gz|bz2|xz|zst))?$"
_LABEL = f"({'|'.join(sorted(LABEL_WORDS))})"

VOLUME_SUFFIX = re.compile(rf"\.({_VOLUMES}){_COMPRESSED}", re.IGNORECASE)
SCAN_SUFFIX = re.compile(rf"\.({_VOLUMES}|{_ARCHIVES}|{_UNOPENABLE}){_COMPRESSED}", re.IGNORECASE)
READABLE_SUFFIX = re.compile(rf"\.({_VOLUMES}|{_ARCHIVES}|dcm){_COMPRESSED}", re.IGNORECASE)
HEADER_SUFFIX = re.compile(rf"\.(hdr|nhdr|mhd){_COMPRESSED}", re.IGNORECASE)
DATA_SUFFIX = re.compile(rf"\.(img|raw|zraw){_COMPRESSED}", re.IGNORECASE)
CLUTTER = re.compile(
    r"/\._[^/]*$|\.(DS_Store|db|ini|txt|md|log|[ct]sv|json|xml|html?|pdf|png|jpe?g|docx?|xlsx?)$",
    re.IGNORECASE,
)
_LABEL_WORD = re.compile(rf"[-_. ]{_LABEL}$|^{_LABEL}([-_. ]|(?=\d))", re.IGNORECASE)
_LABEL_FOLDER = re.compile(
    r"(labels?|masks?|segmentations?)(tr|va|ts)?|gt|segs?|annotations?|ground[-_ ]?truths?",
    re.IGNORECASE,
)
_OTHER_SUFFIX = re.compile(r"\.(?!ima$)[a-z]+$", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_LETTERS_OR_DIGITS = re.compile(r"[^\W\d_]+|\d+")


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def is_label_folder(name: str) -> bool:
    return bool(_LABEL_FOLDER.fullmatch(name))


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def tokens_of(text: str) -> list[str]:
    """Its words, parted again where letters meet digits."""
    return _LETTERS_OR_DIGITS.findall(text.casefold())


def scan_stem(path: PurePath) -> str:
    name = SCAN_SUFFIX.sub("", path.name)
    return re.sub(rf"\.dcm{_COMPRESSED}", "", name, flags=re.IGNORECASE) or path.name


def file_stem(path: PurePath) -> str:
    """Of a scan or a mask: without 3D Slicer's `.seg` too."""
    return re.sub(r"\.seg$", "", scan_stem(path), flags=re.IGNORECASE)


def mask_stem(path: PurePath) -> str:
    """Without the words that mark a mask, as in `label_07.nii` or `07_seg.nii`."""
    return _LABEL_WORD.sub("", file_stem(path))


def structure_names(files: Sequence[PurePath], folder: str = "") -> list[str]:
    """For one case's masks: each name without what the others, or their folder, say too."""
    names = [[w for w in words_of(file_stem(file)) if w not in LABEL_WORDS] for file in files]
    shared = set(names[0]).intersection(*names) if len(names) > 1 else set(words_of(folder))
    # `left_vessel` and `left_plaque` share a word, but so do `vessel_left` and `vessel_right`.
    own = [[word for word in name if word not in shared] for name in names]
    if any(not set(name) - {"left", "right"} for name in own):
        own = [[word for word in name if word not in shared or word.isalpha()] for name in names]
    return ["_".join(name) for name in own]


def masks_among(files: Collection[str], channels: Sequence[str] = ()) -> set[str]:
    """The volume files that are named as masks of the other `files`, which have `/` in paths.

    A word that every file has, or that names one of the model's `channels`, marks no mask.
    """
    marks = LABEL_WORDS - {channel.casefold() for channel in channels}
    volumes = {file: PurePath(file) for file in files if VOLUME_SUFFIX.search(file)}
    tokens = {file: tokens_of(scan_stem(path)) for file, path in volumes.items()}
    filed = {file: any(map(is_label_folder, path.parts[-3:-1])) for file, path in volumes.items()}
    counts = {file: sum(token in marks for token in tokens[file]) + filed[file] for file in volumes}
    if not any(counts.values()):
        return set()
    others = {file.rpartition("/")[0] for file in files if _may_be_dicom_or_archive(file)}
    usual = 0 if others else min(counts.values())
    of_scans = {token for file in volumes if counts[file] == usual for token in tokens[file]}
    of_scans.update(token for folder in others for token in tokens_of(PurePath(folder).name))

    def is_mask(file: str) -> bool:
        """A mark that leads a name, as in `gt_hospital_3`, needs a scan with a like name."""
        letters = [token for token in tokens[file] if not token.isdecimal()]
        return filed[file] or letters[-1] in marks or bool(of_scans & {*tokens[file]} - marks)

    return {file for file in volumes if counts[file] > usual and is_mask(file)}


def _may_be_dicom_or_archive(file: str) -> bool:
    if VOLUME_SUFFIX.search(file):
        return False
    return bool(READABLE_SUFFIX.search(file)) or not _OTHER_SUFFIX.search(file)


def without_channel(name: str, channels: Sequence[str]) -> str | None:
    """What a file's stem says of its case; None if it tells no channel."""
    rest = re.sub(r"_00\d\d$", "", name)
    if channel := channel_in(rest, channels):
        parts = re.findall(r"([\W_]*)([^\W_]+)", rest)
        rest = "".join(
            gap + word
            for gap, word in parts
            if word.casefold() not in words_of(channel) and not channel_in(word, channels)
        )
    return None if rest == name else rest.strip("_-. ")


def channel_in(description: str, names: Iterable[str]) -> str | None:
    """The channel named last, so that "T2 FLAIR" is FLAIR and "t1_study_t2" is T2."""
    words = f" {' '.join(words_of(description))} "
    found = [
        (words.rfind(f" {alias} ") + len(alias), len(alias), alias == plain, name)
        for name in names
        for plain in [" ".join(words_of(name))]
        for alias in next((same for same in _SYNONYMS if plain in same), {plain})
        if f" {alias} " in words
    ]
    return max(found)[-1] if found else None


def places_of(names: Sequence[str], given: Sequence[str]) -> list[int] | None:
    """Where each channel is among the `given` names, if those name every channel once."""
    meant = [channel_in(name, names) for name in given]
    if len(meant) != len(names) or set(meant) != set(names):
        return None
    return [meant.index(name) for name in names]
