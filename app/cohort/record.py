"""`case.json`: which scan a result folder belongs to, and what its masks were when written."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from operator import eq
from pathlib import Path
from typing import Any

from app.cohort.case import Case
from model.atomic import replacing
from model.errors import Refused
from model.report.table import TABLE_FILE

RECORD_FILE = "case.json"
FAILURES_FILE = "failures.json"
FORMAT = 1


@dataclass(frozen=True)
class Record:
    case: Case
    stamp: str  # of the scan's file sizes and times, which spares reading it on a rerun
    digest: str  # of its content
    written: dict[str, str] = field(default_factory=dict)  # mask file to SHA-256
    edit: str | None = None  # SHA-256 of the edited mask that report.json describes

    def save(self, folder: Path) -> None:
        save_fields(asdict(self), folder / RECORD_FILE)


def save_fields(fields: dict[str, Any], file: Path) -> None:
    with replacing(file) as draft:
        draft.write_text(json.dumps({"format": FORMAT} | fields, indent=2, default=str))


@contextmanager
def opened(file: Path, remedy: str) -> Iterator[dict[str, Any]]:
    """What `save_fields` saved. A field that the block finds wanting is damage too."""
    try:
        fields = json.loads(file.read_bytes())
        if fields.pop("format") != FORMAT:
            raise Refused(f"{file} needs a newer release of bisegmamba.")
        yield fields
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Refused(f"{file} is damaged; {remedy}.") from error


def case_from(fields: dict[str, Any]) -> Case:
    path, sources = Path(fields.pop("path")), tuple(map(Path, fields.pop("sources")))
    return Case(path=path, sources=sources, **fields)


def load_records(out: Path) -> dict[Path, Record]:
    """By result folder."""
    return {file.parent: _load(file) for file in sorted(out.glob(f"[!.]*/{RECORD_FILE}"))}


def _load(file: Path) -> Record:
    with opened(file, remedy="move its folder away to segment that scan again") as fields:
        return Record(case_from(fields.pop("case")), **fields)


def assign_folders(
    cases: list[Case], out: Path, records: dict[Path, Record], reserved: Iterable[Path]
) -> dict[Path, Case]:
    """Each case gets the folder it had in an earlier run, or one that nothing else has."""
    unclaimed = dict(records)
    by_identity = {record.case.identity: folder for folder, record in records.items()}
    had = {case: by_identity[case.identity] for case in cases if case.identity in by_identity}
    for folder in had.values():
        del unclaimed[folder]

    # File systems that ignore case must not merge two folders either.
    taken = {TABLE_FILE, FAILURES_FILE}
    taken |= {path.name.casefold() for path in (*out.iterdir(), *reserved)}
    assigned = {}
    for case in cases:
        if case in had:
            assigned[had[case]] = replace(case, id=records[had[case]].case.id)
        elif moved := _moved_from(case, unclaimed):
            del unclaimed[moved]
            assigned[moved] = case
        else:
            name = re.sub(r"[^\w.+ -]", "_", case.id)[:60].strip(". ") or "scan"
            suffixes = (f"-{n}" if n > 1 else "" for n in count(1))
            suffix = next(s for s in suffixes if (name + s).casefold() not in taken)
            taken.add((name + suffix).casefold())
            assigned[out / (name + suffix)] = (
                case if case.id_given else replace(case, id=case.id + suffix)
            )
    return assigned


def _moved_from(case: Case, records: dict[Path, Record]) -> Path | None:
    """The result for the same files, from before they were moved, listed or gained neighbours."""
    for folder, record in records.items():
        before = record.case
        nested = all(map(eq, before.path.parts, case.path.parts))
        same_series = before.series == case.series or None in (before.series, case.series)
        both_listed = before.id_given and case.id_given
        related = before.id == case.id or (nested and same_series and not both_listed)
        with suppress(Refused, OSError):  # it cannot be read, which its turn will show
            if related and record.digest == case.digest:
                return folder
    return None
