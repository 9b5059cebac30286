"""Tells DICOM studies apart, from a few headers in each folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom.filereader import read_partial
from pydicom.tag import Tag

from model.scans.dicom import tags
from model.scans.files.entry import file_entry, identify

SAMPLED_FILES = 8
_KEYWORDS = ("StudyInstanceUID", "StudyDate", "SeriesInstanceUID", "SOPInstanceUID")
_LAST_TAG = Tag("SeriesInstanceUID")


@dataclass(frozen=True)
class Study:
    key: tuple[bytes, ...]  # study UID, date and patient; never shown or stored
    path: Path  # the widest folder that holds no other study, or else its first part
    sources: tuple[str, ...]  # text, as a large tree has a million of them
    instances: frozenset[tuple[bytes, bytes]]  # a sample, which tells a copy from another series


def studies_among(files: Sequence[str]) -> list[Study]:
    """The studies in one folder. Every header is read only where a sample of them disagrees."""
    sample = dict.fromkeys([*files[:: max(1, len(files) // SAMPLED_FILES)], *files[-1:]])
    found = _by_key([study for study in map(_identify, sample) if study])
    if len(found) != 1 and len(sample) < len(files):
        found = _by_key([study for study in map(_identify, files) if study])
    if len(found) > 1:
        return [_join(parts) for parts in found]
    if found:
        study = _join(found[0])
        return [Study(study.key, study.path, tuple(files), study.instances)]
    # Files that claim to be DICOM and cannot be read must end as a failure, not vanish.
    damaged = tuple(file for file in files if file.lower().endswith(".dcm"))
    return [Study((b"",), Path(damaged[0]), damaged, frozenset())] if damaged else []


def merge_studies(studies: list[Study]) -> list[Study]:
    """Joins the series folders of one study, but neither copies of it nor studies without a UID."""
    merged = []
    for parts in _by_key(studies):
        whole = _join(parts)
        distinct = len(whole.instances) == sum(len(part.instances) for part in parts)
        merged += [whole] if whole.key[0] and distinct else parts
    return merged


def _by_key(studies: list[Study]) -> list[list[Study]]:
    groups: dict[tuple[bytes, ...], list[Study]] = {}
    for study in studies:
        groups.setdefault(study.key, []).append(study)
    return list(groups.values())


def _join(parts: list[Study]) -> Study:
    sources = tuple(source for part in parts for source in part.sources)
    instances = frozenset().union(*(part.instances for part in parts))
    return Study(parts[0].key, parts[0].path, sources, instances)


def _identify(file: str) -> Study | None:
    try:
        entry = identify(file_entry(Path(file), file))
        if entry.kind != "dicom":
            return None
        with entry.content() as stream:
            header = read_partial(stream, lambda tag, *_: tag > _LAST_TAG, force=True)  # type: ignore[arg-type]
        study, date, series, instance = (tags.raw(header, key).strip(b" \0") for key in _KEYWORDS)
        key = (study, date, *tags.patient(header))
    except Exception:  # whatever is wrong with it, the reader says so when its turn comes
        return None
    if "Modality" not in header and not series:  # an index such as DICOMDIR
        return None
    return Study(key, Path(file), (file,), frozenset([(series, instance)]))
