"""Sorting DICOM files into series, by their headers alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
from pydicom import Dataset

from model.scans.damage import refusing_damage
from model.scans.dicom import tags
from model.scans.dicom.acquisitions import split_acquisitions
from model.scans.dicom.file import NO_GEOMETRY, InvalidImage, Slice, read_slices
from model.scans.dicom.stack import MIN_POSITIONS, by_position, load_series
from model.scans.files.entry import Entry
from model.scans.series import SINGLE_SLICES, Candidate

_GEOMETRY_TOLERANCE = 1e-3  # of a direction cosine, or of a pixel spacing in mm
_MAX_GEOMETRIES = 16  # compared with at a time; a rotating projection has one for each image
# What tells series apart once an anonymiser has blanked or scrambled their UIDs.
_WITHOUT_UID = ("StudyDate", "SeriesTime", "SeriesDescription", "Modality")
_NOTE = re.compile(r" ?\[acquisition \d+ of \d+\]$")

Places = list[list[Slice]]  # the slices at each position


def find_series(entries: Sequence[Entry]) -> tuple[list[Candidate], Counter[str]]:
    """The series among `entries`, and how many of what else was skipped."""
    slices: list[Slice] = []
    skipped: Counter[str] = Counter()
    invalid: dict[str, InvalidImage] = {}
    for entry in entries:
        try:
            found = read_slices(entry)
        except InvalidImage as refusal:
            invalid[refusal.series_uid], found = refusal, NO_GEOMETRY
        if isinstance(found, str):
            skipped[found] += 1
        else:
            slices += found
    stacks = _stacks(slices, trust_uids=True) or _stacks(slices, trust_uids=False)
    skipped[SINGLE_SLICES] = len(slices) - sum(len(place) for stack, _ in stacks for place in stack)
    with refusing_damage("A DICOM file"):
        candidates = [_candidate(*stack) for stack in stacks]
    for uid in invalid.keys() & {candidate.uid for candidate in candidates}:
        raise invalid[uid]
    return sorted(
        candidates, key=lambda c: (c.number or 0, _NOTE.sub("", c.description), c.uid)
    ), skipped


def _stacks(slices: list[Slice], trust_uids: bool) -> list[tuple[Places, str]]:
    """Slices that share a patient, series, size, orientation, pixel spacing and acquisition.

    Each comes with a note for its description, if its series has other acquisitions.
    """
    series: dict[object, list[list[Slice]]] = defaultdict(list)
    for image in slices:
        uid = tags.code(image.header, "SeriesInstanceUID") if trust_uids else ""
        identity = uid or tuple(tags.raw(image.header, keyword) for keyword in _WITHOUT_UID)
        groups = series[
            tags.patient(image.header), identity, _number(image.header), image.file.shape
        ]
        group = next((g for g in groups[-_MAX_GEOMETRIES:] if _alike(g[0], image)), None)
        if group:
            group.append(image)
        else:
            groups.append([image])
    stacks = []
    for group in (group for groups in series.values() for group in groups):
        parts = map(by_position, split_acquisitions(group)) if len(group) >= MIN_POSITIONS else ()
        found = [places for places in parts if len(places) >= MIN_POSITIONS]
        for number, places in enumerate(found, start=1):
            stacks.append((places, f"[acquisition {number} of {len(found)}]" * (len(found) > 1)))
    return stacks


def _alike(a: Slice, b: Slice) -> bool:
    pairs = zip(a.orientation + a.spacing_mm, b.orientation + b.spacing_mm, strict=True)
    return all(abs(one - other) <= _GEOMETRY_TOLERANCE for one, other in pairs)


def _candidate(places: Places, note: str) -> Candidate:
    first, second = places[0][0], places[1][0]
    gap_mm = float(np.dot(second.position_lps_mm - first.position_lps_mm, first.normal))
    number, description = _number(first.header), tags.text(first.header, "SeriesDescription")[:64]
    redacted = f"{_redact(description, first.header)} {note}".strip()
    return Candidate(
        f"{description} {note}".strip(),
        redacted,
        len(places),
        round(first.thickness_mm or gap_mm, 3),
        partial(load_series, places, number, redacted),
        number,
        tags.code(first.header, "SeriesInstanceUID"),
        tags.patient(first.header),
        _redact(str(first.file.entry.name.parent), first.header),
    )


def _number(header: Dataset) -> int | None:
    digits = tags.code(header, "SeriesNumber")
    return int(digits) if re.fullmatch(r"[+-]?\d{1,12}", digits) else None


def _redact(description: str, header: Dataset) -> str:
    """It goes into errors and reports, and workstations let users type the patient into it."""
    name = [part for part in re.split(r"[\^=, ]", tags.text(header, "PatientName")) if part[2:]]
    identifier = tags.text(header, "PatientID")
    for word in (*name, identifier) if identifier[3:] else name:
        alone = rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
        description = re.sub(alone, "...", description, flags=re.IGNORECASE)
    return description
