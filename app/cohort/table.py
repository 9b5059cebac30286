"""A cohort's tables, each of which replaces only a table that a run wrote and nobody changed."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from app.cohort.changes import change_rows
from app.cohort.record import Outcome
from app.cohort.rows import artery_rows, scan_rows
from model.atomic import replacing
from model.errors import Refused
from model.report.table import TABLE_FILE
from model.results.edits import file_sha256
from model.results.record import Stored
from model.tables import Row, to_csv

TABLES: dict[str, Callable[[Sequence[Outcome]], list[Row]]] = {
    TABLE_FILE: scan_rows,
    "arteries.csv": artery_rows,
    "changes.csv": change_rows,
}


class _Written(Stored):
    sha256: str


def write_tables(outcomes: Sequence[Outcome], out: Path, on_kept: Callable[[Path], None]) -> None:
    """`on_kept` hears the new name of a table that was there, if that was the user's."""
    for name, rows_of in TABLES.items():
        table = out / name
        if rows := rows_of(outcomes):
            if kept := _replace(table, to_csv(rows)):
                on_kept(kept)
        elif table.is_file() and file_sha256(table) == _last_written(table):
            table.unlink()


def _replace(table: Path, content: bytes) -> Path | None:
    written, kept = _Written(sha256=hashlib.sha256(content).hexdigest()), None
    with replacing(table) as draft:
        draft.write_bytes(content)
        if table.exists() and file_sha256(table) not in (written.sha256, _last_written(table)):
            names = (table.with_suffix(f".kept-{number}.csv") for number in count(1))
            kept = table.rename(next(name for name in names if not name.exists()))
    written.write(_record_of(table))
    return kept


def _record_of(table: Path) -> Path:
    return table.with_name(f".{table.stem}.json")


def _last_written(table: Path) -> str | None:
    with suppress(Refused, FileNotFoundError):
        return _Written.load(_record_of(table), remedy="delete it").sha256
    return None
