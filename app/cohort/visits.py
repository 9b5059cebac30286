"""Each patient's scans in the order of their visits, as a list's own columns tell it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime

from app.cohort.record import Outcome
from model.tables import plain_header

_PATIENT = ("patient", "patientid", "subject", "subjectid")
_VISIT = ("visit", "timepoint", "session")
_DATE = ("date", "scandate", "studydate", "visitdate")
_FIRST_VISITS = {"baseline", "base", "bl", "pre", "preop", "before"}
_NUMBERED = re.compile(r"(\D*?)((?:^-)?\d{1,9}(?:\.\d+)?)(\D*)")


@dataclass(frozen=True)
class Visit:
    patient: str
    name: str
    day: date | None
    outcome: Outcome


def visits_by_patient(outcomes: Sequence[Outcome]) -> list[list[Visit]]:
    """A scan needs a patient, and a visit or a date."""
    found = defaultdict(list)
    for outcome in outcomes:
        cells = {plain_header(name): text for name, text in outcome.case.columns}
        patient, name, day = (
            next(filter(None, map(cells.get, titles)), "") for titles in (_PATIENT, _VISIT, _DATE)
        )
        if patient and (name or day):
            visit = Visit(patient, name or day, _date(day), outcome)
            found[patient.casefold()].append(visit)
    return [_in_order(visits) for visits in found.values()]


def _in_order(visits: list[Visit]) -> list[Visit]:
    """Numbers order visits only if their words agree, as "6 months" and "1 year" do not."""
    for days in ([visit.day for visit in visits], [_date(visit.name) for visit in visits]):
        if all(days):
            return [visits[at] for _, at in sorted((day, at) for at, day in enumerate(days))]
    first = [visit for visit in visits if plain_header(visit.name) in _FIRST_VISITS]
    later = [visit for visit in visits if visit not in first]
    parts = [found for visit in later if (found := _NUMBERED.fullmatch(visit.name.casefold()))]
    if len(parts) == len(later) and len({(p[1], p[3].rstrip("s")) for p in parts}) == 1:
        later = [later[at] for _, at in sorted((float(p[2]), at) for at, p in enumerate(parts))]
    return first + later


def _date(text: str) -> date | None:
    """Only with the year first, since 03/04/2021 could be in either month."""
    with suppress(ValueError):
        return datetime.fromisoformat(text).date()
    return None
