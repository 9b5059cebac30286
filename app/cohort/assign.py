"""Gives each case of a run its result folder: the one it had, or one that nothing else has."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from operator import eq
from pathlib import Path

from app.cohort.contents import Contents
from app.cohort.record import FAILURES_FILE
from app.cohort.table import TABLES
from model.cases.case import Case
from model.errors import Refused
from model.results.record import Record


def assign_folders(
    cases: list[Case], out: Path, records: dict[Path, Record], reserved: Iterable[Path]
) -> dict[Path, Case]:
    """A case keeps the id that it had too, unless a list gives or gave it one."""
    by_identity = {record.case.identity: folder for folder, record in records.items()}
    had = {case: by_identity[case.identity] for case in cases if case.identity in by_identity}
    claimed = set(had.values())
    new = {case: Contents(case) for case in cases if case not in had}
    for folder, record in records.items():
        if folder not in claimed and (moved := _moved(record, new.values())):
            had[moved] = folder
            del new[moved]

    # File systems that ignore case must not merge two folders either.
    taken = {*TABLES, FAILURES_FILE}
    taken |= {path.name.casefold() for path in (*out.iterdir(), *reserved)}
    assigned = {}
    for case in cases:
        if case in had:
            before = records[had[case]].case
            listed = case.id_given or before.id_given
            assigned[had[case]] = case if listed else replace(case, id=before.id)
        else:
            name = re.sub(r"[^\w.+ -]", "_", case.id)[:60].strip(". ") or "scan"
            suffixes = (f"-{n}" if n > 1 else "" for n in count(1))
            suffix = next(s for s in suffixes if (name + s).casefold() not in taken)
            taken.add((name + suffix).casefold())
            assigned[out / (name + suffix)] = (
                case if case.id_given else replace(case, id=case.id + suffix)
            )
    return assigned


def _moved(record: Record, cases: Iterable[Contents]) -> Case | None:
    """The case with the record's files, since they were moved, listed or gained neighbours.

    Among copies it is the one that has the very files, or else the oldest.
    """
    before, found = record.case, []
    for now in cases:
        case = now.case
        nested = all(map(eq, before.path.parts, case.path.parts))
        same_series = before.series == case.series or None in (before.series, case.series)
        both_listed = before.id_given and case.id_given
        if before.id != case.id and not (nested and same_series and not both_listed):
            continue
        with suppress(Refused, OSError):  # it cannot be read, which its turn will show
            first = record.first_file
            is_copy = bool(first and first.exists() and first not in (f.path for f in now.files))
            if (before.id == case.id or not is_copy) and now.files and now.is_as_in(record):
                found.append(((is_copy, now.first_image.stat().st_ctime_ns), case))
    return min(found, key=lambda ranked: ranked[0])[1] if found else None
