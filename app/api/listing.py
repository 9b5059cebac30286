"""Searches and sorts jobs, from a few facts about each that the gateway keeps in memory.

The job folders stay the truth. A job that has ended changes only when this gateway saves a review.
"""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

from pydantic import BaseModel, Field

from model.results.attention import reasons, worst_stenosis_percent
from model.results.decision import ReviewStatus
from worker.jobs.record import Job, Status
from worker.jobs.store import JobStore, NoSuchJob

CATCH_UP_S = 10
_SHORTEST_ID_PART = 8

Sort = Literal["newest", "oldest", "name", "attention", "stenosis"]


class Selection(BaseModel):
    status: Status | None = Field(None, description="Only jobs with this status.")
    review_status: ReviewStatus | None = Field(None, description="Only results with this one.")
    search: str = Field(
        "", max_length=1024, description="Words that the name holds, or the start of a job's id."
    )


@dataclass(frozen=True, slots=True)
class _Facts:
    id: str
    status: Status
    review_status: ReviewStatus | None
    text: str  # to search in
    # What each order sorts by, from low to high; the newer job comes first among equals.
    name: str
    attention: tuple[int, float]
    stenosis: float


class Listing:
    def __init__(self, store: JobStore) -> None:
        self._store = store
        self._facts: dict[str, _Facts | None] = {}  # None for a job that cannot be read
        self._lock = threading.Lock()

    def keep_up_until(self, stop: threading.Event) -> None:
        """So that a search never has many new jobs to read first."""
        while not stop.is_set():
            with suppress(OSError):  # the next request will report it
                self._current(stop.is_set)
            stop.wait(CATCH_UP_S)

    def forget(self, job_id: str) -> None:
        """Call it once a job's review has changed."""
        with self._lock:
            self._facts.pop(job_id, None)

    def select(self, selection: Selection, sort: Sort) -> list[str]:
        status, review_status = selection.status, selection.review_status
        words = selection.search.casefold().split()
        if sort in ("newest", "oldest") and not (words or review_status):  # which needs no facts
            ids = self._store.index.ids(status) if status else self._store.ids()
            return ids[::-1] if sort == "newest" else ids
        found = [
            facts
            for facts in self._current()
            if status in (None, facts.status) and review_status in (None, facts.review_status)
        ]
        for word in words:
            may_be_id = len(word) >= _SHORTEST_ID_PART
            found = [f for f in found if word in f.text or (may_be_id and f.id.startswith(word))]
        if sort != "oldest":
            found.reverse()
        if sort not in ("newest", "oldest"):
            found.sort(key=attrgetter(sort))
        return [facts.id for facts in found]

    def _current(self, should_stop: Callable[[], bool] = bool) -> list[_Facts]:
        """Oldest first."""
        ids, queued = self._store.ids(), set(self._store.index.ids(Status.QUEUED))
        with self._lock:
            known, self._facts = self._facts, {}
            for job_id in ids:
                facts = known.get(job_id)
                moves = facts and facts.status in (Status.QUEUED, Status.RUNNING)
                waits = facts and facts.status is Status.QUEUED and job_id in queued
                if (job_id not in known or (moves and not waits)) and not should_stop():
                    facts = self._read(job_id)
                self._facts[job_id] = facts
            return list(filter(None, self._facts.values()))

    def _read(self, job_id: str) -> _Facts | None:
        try:
            job = self._store.read(job_id)
            review_status, attention, stenosis = None, (_rank_without_result(job), 0.0), 1.0
            if job.status is Status.SUCCEEDED:
                review = self._store.review(job_id)
                report = self._store.report(job_id, review.revision)
                weight = sum(reason.weight for reason in reasons(report))
                rank = _DECIDED if review.status != "open" else _FLAGGED if weight else _OPEN
                attention = rank, -(weight + (report.uncertainty_score or 0)) * (rank != _DECIDED)
                review_status, stenosis = review.status, -worst_stenosis_percent(report)
        except NoSuchJob:
            return None
        text = job.name.casefold()
        name = re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)  # so that 9 precedes 10
        return _Facts(job_id, job.status, review_status, text, name, attention, stenosis)


# The order of `attention`.
_NEEDS_SERIES, _FLAGGED, _UNDER_WAY, _OPEN, _FAILED, _DECIDED = range(6)


def _rank_without_result(job: Job) -> int:
    if job.error:
        return _NEEDS_SERIES if job.error.series else _FAILED
    return _DECIDED if job.status.is_final else _UNDER_WAY
