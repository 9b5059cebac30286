"""What a file's name says: that it is a scan, and of which case. Readers go by content instead."""

import re
from pathlib import Path

LABEL_WORDS = ("segmentation", "seg", "mask", "labels", "label", "gt")

_VOLUMES = "nii|hdr|nrrd|nhdr|mha|mhd"
_ARCHIVES = "zipx?|tar|tgz|tbz2?|txz|7z|rar|iso"
_COMPRESSED = r"(\.(gz|bz2|xz|zst))?$"
_LABEL = f"({'|'.join(LABEL_WORDS)})"

VOLUME_SUFFIX = re.compile(rf"\.({_VOLUMES}){_COMPRESSED}", re.IGNORECASE)
SCAN_SUFFIX = re.compile(rf"\.({_VOLUMES}|{_ARCHIVES}){_COMPRESSED}", re.IGNORECASE)
DICOM_SUFFIX = re.compile(rf"\.dcm{_COMPRESSED}", re.IGNORECASE)
_LABEL_WORD = re.compile(
    rf"([-_. ]{_LABEL})?\.seg$|[-_. ]{_LABEL}$|^{_LABEL}([-_. ]|(?=\d))", re.IGNORECASE
)


def scan_stem(path: Path) -> str:
    return DICOM_SUFFIX.sub("", SCAN_SUFFIX.sub("", path.name)) or path.name


def mask_stem(path: Path) -> str:
    """Without the words that mark a mask, as in `label_07.nii` or `07_seg.nii`."""
    return _LABEL_WORD.sub("", scan_stem(path))
