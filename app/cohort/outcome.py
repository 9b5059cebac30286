"""How each case of a cohort ended, and the table of them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from app.cohort.case import Case
from model.atomic import replacing
from model.report.schema import Report
from model.report.table import report_row
from model.tables import Row, to_csv


@dataclass(frozen=True)
class Outcome:
    """Has a report or an error."""

    case: Case
    folder: Path
    report: Report | None = None
    error: str | None = None
    edited: bool = False
    segmented: bool = False  # in this run


def write_table(outcomes: Sequence[Outcome], path: Path) -> None:
    with replacing(path) as draft:
        draft.write_bytes(to_csv(map(_row, outcomes)))


def _row(outcome: Outcome) -> Row:
    row: Row = {
        "id": outcome.case.id,
        "status": "succeeded" if outcome.report else "failed",
        "error": outcome.error,
        "path": str(outcome.case.path),
    }
    if outcome.report:
        row |= {"folder": outcome.folder.name, "edited": outcome.edited}
        row |= report_row(outcome.report)
    return row
