"""What a run remembers: each result folder's `case.json`, and the cohort's `failures.json`."""

import json
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from model.atomic import replacing
from model.cases.case import Case
from model.errors import Refused
from model.report.schema import Report
from model.schemas import refusing_invalid

RECORD_FILE = "case.json"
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


class Stored(BaseModel):
    """It goes through `json`, which unlike pydantic keeps a file name that is not valid Unicode."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1

    @classmethod
    def load(cls, file: Path, remedy: str) -> Self:
        try:
            with refusing_invalid(file, remedy):
                return cls.model_validate(json.loads(file.read_bytes()))
        except ValueError as error:
            raise Refused(f"{file} is damaged; {remedy}.") from error

    def write(self, file: Path) -> None:
        with replacing(file) as draft:
            draft.write_text(json.dumps(self.model_dump(), indent=2, default=str))

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Record(Stored):
    """Which scan a result folder belongs to, and what its masks were when written."""

    case: Case
    stamp: str  # of the scan's file sizes and times, which spares reading it on a rerun
    digest: str  # of its content
    images_digest: str | None = None  # of its DICOM images alone
    written: dict[str, str] = {}  # mask file to SHA-256
    edit: str | None = None  # SHA-256 of the edited mask that report.json describes
    first_file: Path | None = None  # of the scan, which tells it from a copy

    def save(self, folder: Path) -> None:
        self.write(folder / RECORD_FILE)


class _Failure(BaseModel):
    case: Case
    folder: str
    error: str


class _Failures(Stored):
    """The scans that failed, so that a run on other scans keeps their rows."""

    failures: list[_Failure]


def holds_results(folder: Path) -> bool:
    return os.path.exists(folder / RECORD_FILE)  # noqa: PTH110 (it never raises)


def load_records(out: Path) -> dict[Path, Record]:
    """By result folder."""
    remedy = "move its folder away to segment that scan again"
    files = sorted(out.glob(f"[!.]*/{RECORD_FILE}"))
    return {file.parent: Record.load(file, remedy) for file in files}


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
