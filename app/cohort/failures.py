"""`failures.json`: the scans that failed, so that a run on other scans keeps their rows."""

from collections.abc import Collection, Iterable
from dataclasses import asdict
from pathlib import Path

from app.cohort.case import Case
from app.cohort.outcome import Outcome
from app.cohort.record import FAILURES_FILE, case_from, opened, save_fields


def load_failures(out: Path) -> list[Outcome]:
    """Without those whose scan is gone, unless a list named it."""
    if not (out / FAILURES_FILE).exists():
        return []
    with opened(out / FAILURES_FILE, remedy="delete it") as fields:
        failures = [
            Outcome(case_from(one["case"]), out / one["folder"], error=one["error"])
            for one in fields["failures"]
        ]
    return [one for one in failures if one.case.id_given or any(map(Path.exists, one.case.sources))]


def save_failures(outcomes: Iterable[Outcome], out: Path) -> None:
    failures = [
        {"case": asdict(one.case), "folder": one.folder.name, "error": one.error}
        for one in outcomes
        if one.error
    ]
    if failures:
        save_fields({"failures": failures}, out / FAILURES_FILE)
    else:
        (out / FAILURES_FILE).unlink(missing_ok=True)


def not_retried(failures: list[Outcome], cases: Collection[Case]) -> list[Outcome]:
    """A scan may come back under another id, or as one of the folders that it held."""
    tried = {case.identity for case in cases}
    tried |= {path for case in cases for path in (case.path, *case.path.parents)}
    unlisted = {case.path for case in cases if not case.id_given}
    return [
        one for one in failures if one.case.identity not in tried and one.case.path not in unlisted
    ]
