"""Runs a cohort, on this machine or on a service, and writes its table."""

import shutil
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from app.cohort.assign import assign_folders
from app.cohort.backend import Backend
from app.cohort.contents import Contents
from app.cohort.faults import Stopped
from app.cohort.folder import accept_resaved, is_whole, other_input, publish, reopen
from app.cohort.record import (
    Outcome,
    attempt,
    load_failures,
    not_retried,
    save_failures,
)
from app.cohort.table import write_tables
from model.cases.case import Case
from model.errors import Refused
from model.report.schema import REPORT_FILE
from model.results.edits import edited_mask
from model.results.record import Record, load_records
from model.results.saved import read_report

_DRAFT = ".bisegmamba-draft-"


@dataclass
class Cohort:
    """Results go to `out`. `on_progress` is called from several threads."""

    out: Path
    backend: Backend
    exports: Sequence[str] = ()
    overwrite: bool = False
    on_progress: Callable[[Case, str, float], None] = lambda *_: None
    on_outcome: Callable[[Outcome], None] = lambda _: None
    on_table_kept: Callable[[Path], None] = lambda _: None  # the user's own, under its new name
    _stop: threading.Event = field(default_factory=threading.Event, init=False)

    def run(self, cases: list[Case]) -> list[Outcome]:
        """The outcomes of `cases`. The table also keeps the rows of earlier runs into `out`."""
        self.out.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.out / ".lock", blocking=False):
                return self._run(cases)
        except Timeout as error:
            raise Refused(f"Another run is writing to {self.out}.") from error

    def _run(self, cases: list[Case]) -> list[Outcome]:
        for draft in self.out.glob(f"{_DRAFT}*"):  # of a run that was killed
            shutil.rmtree(draft)
        records = load_records(self.out)
        failures = load_failures(self.out)
        reserved = [failure.folder for failure in not_retried(failures, cases)]
        assigned = assign_folders(cases, self.out, records, reserved)
        self._check_weights({folder: records[folder] for folder in assigned if folder in records})
        outcomes: dict[Path, Outcome] = {}
        pool = ThreadPoolExecutor(self.backend.cases_at_once)
        try:
            futures = [
                pool.submit(attempt, folder, case, partial(self._process, folder, case, records))
                for folder, case in assigned.items()
            ]
            for future in as_completed(futures):
                outcome = future.result()
                outcomes[outcome.folder] = outcome
                self.on_outcome(outcome)
        finally:
            self._stop.set()
            pool.shutdown(cancel_futures=True)
            self._tabulate(outcomes, failures, first=assigned)
        return [outcomes[folder] for folder in assigned]

    def _tabulate(
        self, outcomes: dict[Path, Outcome], failures: list[Outcome], first: Iterable[Path]
    ) -> None:
        """Adds what earlier runs found for the scans that this one did not reach."""
        tried = [outcome.case for outcome in outcomes.values()]
        earlier = {failure.folder: failure for failure in not_retried(failures, tried)}
        rows = dict.fromkeys(first) | earlier | outcomes
        save_failures(filter(None, rows.values()), self.out)
        for folder, record in load_records(self.out).items():
            if not rows.get(folder) and (is_whole(folder) or record.edit):
                rows[folder] = attempt(folder, record.case, partial(_recall, folder, record))
        if any(rows.values()):
            write_tables([*filter(None, rows.values())], self.out, self.on_table_kept)

    def _check_weights(self, records: dict[Path, Record]) -> None:
        """Refuses before any work, rather than leave a table that mixes two models unasked."""
        if not self.overwrite and any(self._has_other_weights(*item) for item in records.items()):
            raise Refused(
                f"{self.out} holds masks that other weights made for these scans; choose another"
                " --out, or pass --overwrite to replace those that were not edited."
            )

    def _has_other_weights(self, folder: Path, record: Record) -> bool:
        try:
            return (
                is_whole(folder)
                and read_report(folder / REPORT_FILE).model.sha256 != self.backend.model.sha256
                and not edited_mask(folder, accept_resaved(folder, record))
            )
        except Refused:  # it becomes that case's failure
            return False

    def _process(self, folder: Path, case: Case, records: dict[Path, Record]) -> Outcome:
        if not case.sources:
            raise Refused(f"Its row in {case.path.name} has no path.")
        record = accept_resaved(folder, records[folder]) if folder in records else None
        now = Contents(case)
        if record is None or self._must_redo(folder, now, record):
            return self._segment(folder, case, record)
        case = replace(case, series=case.series or record.case.series)
        updated = record.replace(case=case, stamp=now.stamp, first_file=now.first_image)
        if updated != record:
            updated = updated.replace(digest=now.digest, images_digest=now.images_digest)
            updated.save(folder)
        return reopen(folder, updated, self.exports)

    def _must_redo(self, folder: Path, now: Contents, record: Record) -> bool:
        change = other_input(folder, record, now)
        if edited_mask(folder, record):
            if change:
                raise Refused(f"The mask in {folder} was edited, so it is kept, but {change}.")
            return False
        if not is_whole(folder):
            return True
        if change and not self.overwrite:
            raise Refused(f"{folder} holds a mask, but {change}; pass --overwrite to replace it.")
        return bool(change) or self._has_other_weights(folder, record)

    def _segment(self, folder: Path, case: Case, record: Record | None) -> Outcome:
        def progress(stage: str, fraction: float) -> None:
            if self._stop.is_set():
                raise Stopped("The run was interrupted.")
            self.on_progress(case, stage, fraction)

        with TemporaryDirectory(prefix=_DRAFT, dir=self.out) as scratch:
            draft = Path(scratch) / "result"
            scan = self.backend.segment(case, draft, progress)
            if record and edited_mask(folder, record):
                raise Refused(f"The mask in {folder} was edited during this run, so it is kept.")
            record = publish(draft, folder, Contents(case))
        progress("write", 1)
        return replace(reopen(folder, record, self.exports, scan), segmented=True)


def _recall(folder: Path, record: Record) -> Outcome:
    return reopen(folder, accept_resaved(folder, record))
