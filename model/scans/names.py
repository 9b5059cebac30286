"""What a file's name says: that it is a scan, and of which case. Readers go by content instead."""

import re
from pathlib import Path

LABEL_WORDS = ("segmentation", "seg", "mask", "labels", "label", "gt")

_VOLUMES = "nii|hdr|nrrd|nhdr|mha|mhd"
_ARCHIVES = "zip|tar|tgz|tbz2?|txz"
_UNOPENABLE = "zipx|7z|rar|iso"  # worth a refusal, where passing over one would lose a scan
_COMPRESSED = r"(\.(gz|bz2|xz|zst))?$"
_LABEL = f"({'|'.join(LABEL_WORDS)})"

VOLUME_SUFFIX = re.compile(rf"\.({_VOLUMES}){_COMPRESSED}", re.IGNORECASE)
SCAN_SUFFIX = re.compile(rf"\.({_VOLUMES}|{_ARCHIVES}|{_UNOPENABLE}){_COMPRESSED}", re.IGNORECASE)
READABLE_SUFFIX = re.compile(rf"\.({_VOLUMES}|{_ARCHIVES}|dcm){_COMPRESSED}", re.IGNORECASE)
_LABEL_WORD = re.compile(rf"[-_. ]{_LABEL}$|^{_LABEL}([-_. ]|(?=\d))", re.IGNORECASE)


def scan_stem(path: Path) -> str:
    name = SCAN_SUFFIX.sub("", path.name)
    return re.sub(rf"\.dcm{_COMPRESSED}", "", name, flags=re.IGNORECASE) or path.name


def file_stem(path: Path) -> str:
    """Of a scan or a mask: without 3D Slicer's `.seg` too."""
    return re.sub(r"\.seg$", "", scan_stem(path), flags=re.IGNORECASE)


def mask_stem(path: Path) -> str:
    """Without the words that mark a mask, as in `label_07.nii` or `07_seg.nii`."""
    return _LABEL_WORD.sub("", file_stem(path))


def is_converted(path: Path) -> bool:
    """Whether it is an Analyze header that lies beside its own NIfTI copy."""
    copies = (path.with_suffix(suffix) for suffix in (".nii", ".nii.gz"))
    return path.suffix.lower() == ".hdr" and any(map(Path.exists, copies))
