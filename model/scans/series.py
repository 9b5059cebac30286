"""Choosing among the scans that one input holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from model.errors import Refused
from model.scans.scan import Scan

SINGLE_SLICES = "single slice(s) outside any 3D series"

_MAX_LISTED = 20  # in the message; `SeveralSeries.series` holds them all


@dataclass(frozen=True)
class SeriesSummary:
    number: int | None
    description: str
    slices: int
    thickness_mm: float | None
    choose: str  # a value of `series` that picks it
    # These two are given only where the input holds several patients.
    patient: int | None = None  # counted from 1
    folder: str | None = None

    def __str__(self) -> str:
        number = "" if self.number is None else f"{self.number} "
        thickness = f" of {self.thickness_mm:g} mm" if self.thickness_mm else ""
        how = "" if self.choose in (str(self.number), self.description) else f", as {self.choose}"
        whose = f" of patient {self.patient}" if self.patient else ""
        return f'{number}"{self.description}"{whose} ({self.slices} slices{thickness}{how})'


class SingleSlice(Refused):
    def __init__(self, *_: object) -> None:
        super().__init__("The input is a 2D image or a single slice, and a 3D scan is needed.")


class SeveralSeries(Refused):
    code = "several_series"

    def __init__(self, message: str, series: Sequence[SeriesSummary] = ()) -> None:
        super().__init__(message)
        self.series = list(series)


class UnknownSeries(SeveralSeries):
    code = "unknown_series"


@dataclass(frozen=True, eq=False)
class Candidate:
    """A DICOM series or a volume file, of which only the headers have been read."""

    description: str  # a volume file's is its name
    shown: str  # in its place, since it may name the patient
    slices: int
    thickness_mm: float | None
    load: Callable[[], Scan]
    number: int | None = None
    uid: str = ""
    patient: tuple[bytes, bytes] = field(
        default=(b"", b""), repr=False
    )  # compared, and never shown
    folder: str = ""  # of its first slice, without the patient's name or id

    @property
    def is_file(self) -> bool:
        return self.number is None and not self.uid


def choose(candidates: Sequence[Candidate], series: str | None) -> Candidate:
    """The one candidate that `series` names, or the only one there is."""
    rule = (series or "").strip()
    found = matching(candidates, rule) if rule else candidates
    if len(found) == 1:
        return found[0]
    summaries = [_summary(candidate, candidates) for candidate in found or candidates]
    listed = "; ".join(map(str, summaries[:_MAX_LISTED]))
    if len(summaries) > _MAX_LISTED:
        listed += f"; and {len(summaries) - _MAX_LISTED} more"
    if any(one.is_file for one in candidates):
        listed += " (files are in order of name, and a part of its name also picks one)"
    if rule and not found and several_patients(candidates):
        lead = "The input holds several patients, so choose a series by its place or UID"
        raise SeveralSeries(f"{lead}: {listed}.", summaries)
    if not found:
        raise UnknownSeries(f"No series matches {rule!r}; the input holds {listed}.", summaries)
    lead = f"{len(found)} series match {rule!r}" if rule else f"The input holds {len(found)} series"
    raise SeveralSeries(f"{lead}, so choose one with `series`: {listed}.", summaries)


def matching(candidates: Sequence[Candidate], rule: str) -> list[Candidate]:
    """Those that fit the most exact reading of `rule` that any of them fits."""
    text = _plain(rule)
    # A bare number never means part of a description: "3" must not pick "Venous 3.0".
    loose = not text.isdecimal()
    readings: list[Callable[[int, Candidate], Any]] = [
        lambda place, _: text == f"#{place}",
        lambda _, c: text == c.uid or (not loose and (text.lstrip("0") or "0") == str(c.number)),
        lambda _, c: text == _plain(c.description),
        lambda _, c: loose and text in _plain(c.description),
        lambda _, c: loose and fnmatchcase(_plain(c.description), text),
    ]
    if several_patients(candidates):  # a number or description may fit the wrong one alone
        readings[1:] = [lambda _, c: text == c.uid]
    for fits in readings:
        if found := [c for place, c in enumerate(candidates, 1) if fits(place, c)]:
            return found
    return []


def several_patients(candidates: Sequence[Candidate]) -> bool:
    return len({candidate.patient for candidate in candidates if any(candidate.patient)}) > 1


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _summary(candidate: Candidate, among: Sequence[Candidate]) -> SeriesSummary:
    shown = candidate.shown
    names = (shown,) if candidate.number is None else (str(candidate.number), shown)
    unique = (name for name in names if name and matching(among, name) == [candidate])
    choice = next(unique, f"#{among.index(candidate) + 1}")
    facts = (candidate.number, shown, candidate.slices, candidate.thickness_mm, choice)
    if not (several_patients(among) and any(candidate.patient)):
        return SeriesSummary(*facts)
    patients = list(dict.fromkeys(one.patient for one in among if any(one.patient)))
    return SeriesSummary(*facts, patients.index(candidate.patient) + 1, candidate.folder)
