"""The change in each value from a patient's first visit to each later one."""

from collections.abc import Iterator, Sequence

from app.cohort.record import Outcome
from app.cohort.rows import with_list_columns
from app.cohort.visits import Visit, visits_by_patient
from model.report.carotid.schema import shown_fields
from model.tables import Row

Key = tuple[str | None, str]  # the side, if it has one, and the measurement
Value = tuple[float | None, str | None]  # with the reason if there is none


def change_rows(outcomes: Sequence[Outcome]) -> list[Row]:
    values = {id(outcome): dict(_values(outcome)) for outcome in outcomes}
    keys = dict.fromkeys(key for own in values.values() for key in own)
    synthetic = any(one.report and one.report.model.synthetic for one in outcomes)
    rows = []
    for first, *others in visits_by_patient(outcomes):
        for later in others:
            about, incomparable = _about(first, later), _why_incomparable(first, later)
            for side, name in keys:
                (before, why_before), (after, why_after) = (
                    values[id(visit.outcome)].get((side, name), (None, "It was not measured."))
                    for visit in (first, later)
                )
                reason = (
                    incomparable
                    or (before is None and f"{first.outcome.case.id}: {why_before}")
                    or (after is None and f"{later.outcome.case.id}: {why_after}")
                )
                change = None if before is None or after is None else round(after - before, 6)
                row: Row = about | {"side": side, "measurement": name}
                row |= {"before": before, "after": after, "change": None if reason else change}
                row |= {"null_reason": reason or None, "synthetic": synthetic}
                rows.append((later.outcome.case, row))
    return with_list_columns(rows, after="id")


def _about(first: Visit, later: Visit) -> Row:
    return {
        "id": later.outcome.case.id,
        "baseline_id": first.outcome.case.id,
        "baseline_visit": first.name,
        "days_since_baseline": (later.day - first.day).days if first.day and later.day else None,
    }


def _why_incomparable(*visits: Visit) -> str | None:
    methods = set()
    for outcome in (visit.outcome for visit in visits):
        if not (report := outcome.report):
            return f"{outcome.case.id}: The scan failed."
        if outcome.decision.status == "rejected":
            return f"{outcome.case.id}: A reader rejected the result."
        methods.add((report.model.sha256, report.carotid and report.carotid.definitions))
    if len({visit.name.casefold() for visit in visits}) == 1 and visits[0].day == visits[1].day:
        return "The list gives both scans the same visit."
    return "Different weights or definitions made the two results." if len(methods) > 1 else None


def _values(outcome: Outcome) -> Iterator[tuple[Key, Value]]:
    if not (report := outcome.report):
        return
    for label, volume_ml in report.volumes_ml.items():
        yield (None, f"{label}_ml"), (volume_ml, None)
    if carotid := report.carotid:
        for name in ("left", "right"):
            side = carotid.sides.get(name)
            for field in shown_fields():
                why = side.null_reasons.get(field) if side else carotid.null_reasons.get(name)
                yield (name, field), (getattr(side, field, None), why or "It was not measured.")
