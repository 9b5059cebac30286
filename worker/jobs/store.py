"""The data folder. A job's own folder is the only source of truth about it.

jobs/ID/   job.json, lock, input/, heartbeat-N while it runs, result/ once it has succeeded,
           and review.json and revisions/N/ once a reader has seen to it
index/     ids by status
keys/      a link from each Idempotency-Key to its job
scratch/   one workspace for each live process
"""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import structlog
from pydantic import BaseModel, ValidationError

from model.atomic import replacing
from model.report.schema import REPORT_FILE, Report
from worker.jobs.disk import LOCK_FILE, flush, locked
from worker.jobs.index import Index
from worker.jobs.record import ID_PATTERN, Job, Status
from worker.jobs.review import Review, ReviewConflict
from worker.jobs.workspace import Workspace

RECORD_FILE = "job.json"
REVIEW_FILE = "review.json"
INPUT_DIR = "input"
NAMES_FILE = "names.json"

_Stored = TypeVar("_Stored", bound=BaseModel)

log = structlog.get_logger(__name__)


class NoSuchJob(LookupError):
    """It never existed, has been erased, or its record or report cannot be read."""


def input_path(folder: Path, number: int) -> Path:
    """Where a job folder keeps an uploaded file. The user's name for it never reaches a path."""
    return folder / INPUT_DIR / f"{number:05d}"


class JobStore:
    def __init__(self, data_dir: Path) -> None:
        self.root = data_dir.expanduser().resolve()
        self.jobs, self.keys, self.scratch = (self.root / n for n in ("jobs", "keys", "scratch"))
        for folder in (self.root, self.jobs, self.keys, self.scratch):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.keys / LOCK_FILE).touch(mode=0o600)
        self.index = Index(self.root / "index")

    def ids(self) -> list[str]:
        """Oldest first."""
        return sorted(filter(re.compile(ID_PATTERN).match, os.listdir(self.jobs)))  # noqa: PTH208

    def read(self, job_id: str) -> Job:
        return _load(Job, self.jobs / job_id / RECORD_FILE, job_id)

    def stamp(self, job_id: str) -> tuple[int, int]:
        """Differs whenever the record does, and is cheap enough to poll."""
        try:
            record = (self.jobs / job_id / RECORD_FILE).stat()
        except FileNotFoundError:
            raise NoSuchJob(job_id) from None
        return record.st_ino, record.st_mtime_ns

    def read_each(self, job_ids: Iterable[str]) -> Iterator[Job]:
        """Skips those that have been erased meanwhile."""
        for job_id in job_ids:
            with suppress(NoSuchJob):
                yield self.read(job_id)

    def find_by_key(self, key: str) -> Job | None:
        try:
            return self.read((self.keys / key).readlink().name)
        except (FileNotFoundError, NoSuchJob):
            return None

    def inputs(self, job_id: str) -> list[tuple[Path, str]]:
        """Each uploaded file with the user's name for it."""
        folder = self.jobs / job_id
        names = json.loads((folder / INPUT_DIR / NAMES_FILE).read_bytes())
        return [(input_path(folder, number), name) for number, name in enumerate(names)]

    def link_inputs(self, draft: Path, files: Sequence[Path]) -> None:
        """Hard links take no space, and let either name be erased without the other."""
        (draft / INPUT_DIR).mkdir()
        for number, path in enumerate(files):
            input_path(draft, number).hardlink_to(path)

    def result_dir(self, job_id: str, revision: int = 0) -> Path:
        """Revision 0 is the model's own. Only exports are ever added to such a folder."""
        return self.jobs / job_id / (f"revisions/{revision}" if revision else "result")

    def report(self, job_id: str, revision: int = 0) -> Report:
        return _load(Report, self.result_dir(job_id, revision) / REPORT_FILE, job_id)

    def review(self, job_id: str) -> Review:
        path = self.jobs / job_id / REVIEW_FILE
        return _load(Review, path, job_id) if path.exists() else Review()

    def save_review(self, job_id: str, review: Review, draft: Path | None = None) -> None:
        """Only over the version that it follows. A `draft` becomes its new revision's folder."""
        folder = self.jobs / job_id
        if draft:
            flush(*draft.iterdir(), draft)
        try:
            with locked(folder):
                if self.review(job_id).version != review.version - 1:
                    raise ReviewConflict
                if draft:
                    target = self.result_dir(job_id, review.revision)
                    target.parent.mkdir(mode=0o700, exist_ok=True)
                    shutil.rmtree(target, ignore_errors=True)  # of a save that was cut short
                    draft.rename(target)
                    flush(target.parent, folder)
                with replacing(folder / REVIEW_FILE) as record:
                    record.write_text(review.model_dump_json(), encoding="utf-8")
                    flush(record)
                flush(folder)
        except FileNotFoundError:
            raise NoSuchJob(job_id) from None
        log.info("reviewed", job=job_id, revision=review.revision, status=review.status)

    def heartbeat(self, job: Job) -> Path:
        return self.jobs / job.id / f"heartbeat-{job.attempts}"

    def add(self, job: Job, draft: Path, names: Sequence[str]) -> Job:
        """Turns a folder of inputs into a job, in one rename. Where the job's key is already
        taken, returns the job that has it instead."""
        (draft / INPUT_DIR / NAMES_FILE).write_text(json.dumps(names))
        (draft / RECORD_FILE).write_text(job.model_dump_json(), encoding="utf-8")
        (draft / LOCK_FILE).touch()
        flush(*draft.rglob("*"), draft)
        with locked(self.keys), locked(draft):
            if job.key:
                if earlier := self.find_by_key(job.key):
                    return earlier
                (self.keys / job.key).unlink(missing_ok=True)
                (self.keys / job.key).symlink_to(Path("..", "jobs", job.id))
                flush(self.keys)
            draft.rename(self.jobs / job.id)
            log.info("queued", job=job.id, model=job.model, files=len(names))
            with suppress(OSError):  # the job exists now, and repair_index() will list it
                self.index.add(job.id, job.status)
        flush(self.jobs)
        return job

    def change(self, job_id: str, decide: Callable[[Job], Job | None]) -> Job | None:
        """The one place where a job's state changes, and a final state never does.

        `decide` sees the record under the job's lock and returns the next one, or None.
        Returns the new record, or None when nothing changed.
        """
        try:
            with locked(self.jobs / job_id):
                old = self.read(job_id)
                new = None if old.status.is_final else decide(old)
                if new:
                    self._replace(old, new)
                self.index.file(job_id, (new or old).status)
                return new
        except (FileNotFoundError, NoSuchJob):
            self.index.file(job_id, None)
            return None

    def erase(self, job_id: str, workspace: Workspace) -> None:
        """The job vanishes in one rename. Needs no free space, since it is how to get some."""
        grave = workspace.path / job_id
        try:
            with locked(self.jobs / job_id), locked(self.keys):
                links = self._key_links(job_id)
                (self.jobs / job_id).rename(grave)
                self.index.file(job_id, None)
                for link in links:
                    link.unlink(missing_ok=True)
        except FileNotFoundError:
            raise NoSuchJob(job_id) from None
        shutil.rmtree(grave, ignore_errors=True)
        log.info("erased", job=job_id)

    def clear_remains(self, job_id: str) -> None:
        """Removes what a slow writer put back after its job had been erased."""
        if not (self.jobs / job_id / RECORD_FILE).exists():
            shutil.rmtree(self.jobs / job_id, ignore_errors=True)

    def repair_index(self) -> None:
        """Brings the index into line with the folders, after a crash or a restore from backup."""
        listed = Counter(job_id for status in Status for job_id in self.index.ids(status))
        twice = {job_id for job_id, count in listed.items() if count > 1}
        for job_id in twice | (listed.keys() ^ set(self.ids())):
            self.change(job_id, lambda _: None)

    def _key_links(self, job_id: str) -> list[Path]:
        """Searches all the keys only for a job whose record cannot be read."""
        try:
            key = self.read(job_id).key
        except NoSuchJob:
            return [link for link in self.keys.iterdir() if link.resolve().name == job_id]
        return [self.keys / key] if key else []

    def _replace(self, old: Job, new: Job) -> None:
        folder = self.jobs / new.id
        with replacing(folder / RECORD_FILE) as record:
            record.write_text(new.model_dump_json(), encoding="utf-8")
            flush(record)
            self.index.add(new.id, new.status)
        if new.status.is_final:  # any other change can be made again
            flush(folder)
        self.heartbeat(old).unlink(missing_ok=True)
        code = {"code": new.error.code} if new.error else {}
        log.info(new.status.value, job=new.id, attempt=new.attempts, **code)


def _load(kind: type[_Stored], path: Path, job_id: str) -> _Stored:
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        raise NoSuchJob(job_id) from None
    except ValidationError:
        log.warning("file is damaged or from a newer release", job=job_id, file=path.name)
        raise NoSuchJob(job_id) from None
