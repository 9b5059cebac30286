"""How each case of a run ended, and `failures.json`, which remembers those that failed."""

import errno
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from app.cohort.faults import Stopped, describe_os_error
from model.cases.case import Case
from model.errors import Refused
from model.report.schema import Report
from model.results.decision import Decision
from model.results.record import Stored

FAILURES_FILE = "failures.json"


@dataclass(frozen=True)
class Outcome:
    """How a case ended: with a report or an error."""

    case: Case
    folder: Path
    report: Report | None = None
    error: str | None = None
    edited: bool = False
    segmented: bool = False  # in this run
    decision: Decision = field(default_factory=Decision)


def attempt(folder: Path, case: Case, work: Callable[[], Outcome]) -> Outcome:
    """One case's failure is a row, unless every other case would meet it too."""
    try:
        return work()
    except Stopped:
        raise
    except Refused as refusal:
        error = str(refusal)
    except OSError as fault:
        if fault.errno == errno.ENOSPC:
            raise
        error = describe_os_error(fault)
    except Exception as fault:
        error = f"An internal error occurred ({type(fault).__name__}: {fault})."
    return Outcome(case, folder, error=" ".join(error.split()))


class _Failure(BaseModel):
    case: Case
    folder: str
    error: str


class _Failures(Stored):
    """The scans that failed, so that a run on other scans keeps their rows."""

    failures: list[_Failure]


def load_failures(out: Path) -> list[Outcome]:
    """Without those whose scan is gone, unless a list named it."""
    if not (out / FAILURES_FILE).exists():
        return []
    return [
        Outcome(one.case, out / one.folder, error=one.error)
        for one in _Failures.load(out / FAILURES_FILE, remedy="delete it").failures
        if one.case.id_given or any(map(Path.exists, one.case.sources))
    ]


def save_failures(outcomes: Iterable[Outcome], out: Path) -> None:
    failures = [
        _Failure(case=one.case, folder=one.folder.name, error=one.error)
        for one in outcomes
        if one.error
    ]
    if failures:
        _Failures(failures=failures).write(out / FAILURES_FILE)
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
