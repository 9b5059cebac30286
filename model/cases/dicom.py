"""Tells DICOM studies apart, from a few headers in each folder."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from pydicom import config
from pydicom.filereader import read_partial
from pydicom.tag import Tag
from pydicom.uid import UID

from model.scans.dicom import tags
from model.scans.files.entry import Entry, identify

# Opens some files of one folder. It may leave out those that it cannot open yet.
Look = Callable[[Sequence[str]], Mapping[str, Entry]]

SAMPLED_FILES = 8
MASK_MODALITIES = ("SEG", "RTSTRUCT")
_LEAST_SLICES = 3
_KEYWORDS = ("StudyInstanceUID", "StudyDate", "SeriesInstanceUID", "SOPInstanceUID")
_LAST_TAG = Tag("SeriesInstanceUID")


@dataclass(frozen=True)
class Study:
    key: tuple[bytes, ...]  # study UID, date and patient; never shown or stored
    path: str  # the widest folder that holds no other study, or else its first file
    files: tuple[str, ...]  # text, as a large tree has a million of them
    instances: frozenset[tuple[bytes, bytes]]  # a sample, which tells a copy from another series
    only_masks: bool = False
    is_slice: bool = False  # one file, which cannot be a scan by itself


def studies_among(files: Sequence[str], look: Look) -> list[Study]:
    """The studies in one folder. Every header is read only where a sample of them disagrees."""
    sample = [*dict.fromkeys([*files[:: max(1, len(files) // SAMPLED_FILES)], *files[-1:]])]
    found = _by_key(_identify_each(sample, look))
    if len(found) != 1 and len(sample) < len(files):
        found = _by_key(_identify_each(files, look))
    found = _by_key(_unscrambled([study for parts in found for study in parts]))
    if len(found) > 1:
        return [_join(parts) for parts in found]
    if found:
        return [replace(_join(found[0]), files=tuple(files))]
    # Files that claim to be DICOM and cannot be read must end as a failure, not vanish.
    damaged = tuple(file for file in files if file.lower().endswith(".dcm"))
    return [Study((b"",), damaged[0], damaged, frozenset())] if damaged else []


def merge_studies(studies: list[Study]) -> list[Study]:
    """Joins the series folders of one study, but neither copies of it nor studies without a UID."""
    merged = []
    for parts in _by_key(studies):
        whole = _join(parts)
        distinct = len(whole.instances) == sum(len(part.instances) for part in parts)
        merged += [whole] if whole.key[0] and distinct else parts
    return merged


def is_dicom_mask(entry: Entry) -> bool:
    """Whether it is a DICOM segmentation or an RT structure set."""
    study = _identify("", entry)
    return bool(study and study.only_masks)


def _unscrambled(files: list[Study]) -> list[Study]:
    """Some anonymisers give every slice a study UID of its own, which then says nothing."""
    sizes = Counter(file.key for file in files)
    alone = {file.key for file in files if file.is_slice and sizes[file.key] == 1}
    of_visit = Counter(key[1:] for key in alone)
    return [
        replace(file, key=(b"", *file.key[1:]))
        if file.key in alone and of_visit[file.key[1:]] >= _LEAST_SLICES
        else file
        for file in files
    ]


def _by_key(studies: list[Study]) -> list[list[Study]]:
    groups: dict[tuple[bytes, ...], list[Study]] = {}
    for study in studies:
        groups.setdefault(study.key, []).append(study)
    return list(groups.values())


def _join(parts: list[Study]) -> Study:
    files = tuple(file for part in parts for file in part.files)
    instances = frozenset().union(*(part.instances for part in parts))
    only_masks = all(part.only_masks for part in parts)
    return Study(parts[0].key, parts[0].path, files, instances, only_masks)


def _identify_each(files: Sequence[str], look: Look) -> list[Study]:
    return [study for file, entry in look(files).items() if (study := _identify(file, entry))]


def _identify(file: str, entry: Entry) -> Study | None:
    try:
        entry = identify(entry)
        if entry.kind != "dicom":
            return None
        with entry.content() as stream:
            header = read_partial(stream, lambda tag, *_: tag > _LAST_TAG, force=True)  # type: ignore[arg-type]
        study, date, series, instance = (tags.raw(header, key).strip(b" \0") for key in _KEYWORDS)
        key = (study, date, *tags.patient(header))
        is_mask = tags.code(header, "Modality") in MASK_MODALITIES
        multi_frame = "Enhanced" in UID(tags.code(header, "SOPClassUID"), config.IGNORE).name
    except Exception:  # whatever is wrong with it, the reader says so when its turn comes
        return None
    if "Modality" not in header and not series:  # an index such as DICOMDIR
        return None
    return Study(key, file, (file,), frozenset([(series, instance)]), is_mask, not multi_frame)
