"""A cohort's table, which replaces only a table that a run wrote and nobody has changed."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from app.cohort.record import Outcome
from model.atomic import replacing
from model.errors import Refused
from model.report.table import TABLE_FILE, report_row
from model.results.edits import file_sha256
from model.results.record import Stored
from model.tables import Row, to_csv

_RECORD_FILE = ".volumes.json"
_KEPT_FILE = "volumes.kept-{}.csv"


class _Written(Stored):
    sha256: str


def write_table(outcomes: Sequence[Outcome], out: Path) -> Path | None:
    """Returns the new name of the table that was there, if that was the user's."""
    table, content, kept = out / TABLE_FILE, to_csv(map(_row, outcomes)), None
    written = _Written(sha256=hashlib.sha256(content).hexdigest())
    with replacing(table) as draft:
        draft.write_bytes(content)
        if table.exists() and file_sha256(table) not in (written.sha256, _last_written(out)):
            names = (out / _KEPT_FILE.format(number) for number in count(1))
            kept = table.rename(next(name for name in names if not name.exists()))
    written.write(out / _RECORD_FILE)
    return kept


def _last_written(out: Path) -> str | None:
    with suppress(Refused, FileNotFoundError):
        return _Written.load(out / _RECORD_FILE, remedy="delete it").sha256
    return None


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
        decision = outcome.decision
        row |= {
            "review_status": decision.status or "open",
            "reader": decision.reader,
            "review_note": decision.note,
        }
    return row
