"""Turns files into a job, however they arrived. It knows nothing of HTTP."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from worker.catalogue import named_model
from worker.jobs.record import Job
from worker.jobs.store import JobStore
from worker.jobs.sweep import Queue
from worker.settings import WorkerSettings


class KeyConflict(Exception):
    """The idempotency key belongs to a job with other files or choices."""


@dataclass(frozen=True)
class Choices:
    model: str | None = None  # else the service's default
    series: str | None = None
    key: str | None = None  # a digest; a second submission with it returns the first job
    fingerprint: str | None = None  # a digest of all that must be the same in that second one


@dataclass(frozen=True)
class Submitter:
    """Each method takes a `draft` from a workspace, which becomes the job's folder."""

    settings: WorkerSettings
    store: JobStore
    queue: Queue

    def submit(self, draft: Path, names: Sequence[str], choices: Choices) -> Job:
        """For files that were written to `input_path(draft, n)`, with their user's `names`.

        Once this returns, the job is on disk and will reach exactly one final state.
        """
        folder = named_model(self.settings.model_for(choices.model), self.settings.models_dir)
        wanted = Job(
            name=_title(names),
            model=folder.name,
            synthetic=folder.card.synthetic,
            series=choices.series or None,
            key=choices.key,
            fingerprint=choices.fingerprint,
        )
        job = self.store.add(wanted, draft, names)
        if job.fingerprint != wanted.fingerprint:
            raise KeyConflict
        self.queue.publish(job.id)
        return job

    def submit_files(self, draft: Path, files: Sequence[tuple[Path, str]], choices: Choices) -> Job:
        """For files that already lie in the data folder, each with its user's name for it."""
        self.store.link_inputs(draft, [path for path, _ in files])
        return self.submit(draft, [name for _, name in files], choices)

    def submit_again(self, draft: Path, job_id: str, choices: Choices) -> Job:
        """For the files of an earlier job, whose model and series stay unless others are chosen."""
        first = self.store.read(job_id)
        choices = Choices(choices.model or first.model, choices.series or first.series)
        try:
            return self.submit_files(draft, self.store.inputs(job_id), choices)
        except FileNotFoundError:
            self.store.read(job_id)  # which raises NoSuchJob if it has just been erased
            raise


def _title(names: Sequence[str]) -> str:
    """The file's name, the folder that all the files are in, or the first of them."""
    if len(names) == 1:
        return names[0]
    folder = posixpath.commonpath([posixpath.dirname(name).lstrip("/") for name in names])
    return folder or f"{names[0]} and {len(names) - 1} more"
