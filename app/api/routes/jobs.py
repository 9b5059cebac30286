"""Watching, listing, cancelling and erasing jobs."""

import asyncio
import time
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from app.api.errors import ApiError, documented
from app.api.gateway import JobId, TheGateway
from app.api.listing import Selection, Sort
from app.api.views import JobPage, JobView, view, views_of
from model.errors import Refused
from model.report.table import report_row
from model.tables import Row, to_csv
from worker.jobs import states
from worker.jobs.record import ID_PATTERN, Status

LONGEST_WAIT_S = 600

router = APIRouter(tags=["jobs"])


class PageQuery(Selection):
    sort: Sort = "newest"
    limit: int = Field(50, ge=1, le=1000)
    offset: int = Field(0, ge=0, description="How many jobs to skip.")
    cursor: str | None = Field(None, pattern=ID_PATTERN, description="A page's `next`.")


class TableQuery(Selection):
    sort: Sort = "oldest"


class CsvResponse(Response):
    media_type = "text/csv"


@router.get("/jobs", summary="List jobs")
def list_jobs(gateway: TheGateway, query: Annotated[PageQuery, Query()]) -> JobPage:
    ids, limit = gateway.listing.select(query, query.sort), query.limit
    rest = (_after(query.cursor, ids, query.sort) if query.cursor else ids)[query.offset :]
    jobs = list(islice(views_of(gateway.store, rest, query.status), limit + 1))
    last = jobs[limit - 1].id if len(jobs) > limit else None
    return JobPage(jobs=jobs[:limit], total=len(ids), next=last)


@router.get("/jobs.csv", summary="Tabulate jobs", response_class=CsvResponse)
def tabulate_jobs(gateway: TheGateway, query: Annotated[TableQuery, Query()]) -> Response:
    """One row for each job, with the current revision's measurements or the job's error."""
    ids = gateway.listing.select(query, query.sort)
    rows = [
        {
            "job": job.id,
            "name": job.name,
            "status": job.status.value,
            "created_at": job.created_at.isoformat(timespec="seconds"),
            "error": job.error.message if job.error else None,
            "model": job.model,
        }
        | (report_row(job.result) if job.result else {})
        | _review_row(job)
        for job in views_of(gateway.store, ids, query.status)
    ]
    headers = {"Content-Disposition": 'attachment; filename="jobs.csv"'}
    return CsvResponse(to_csv(rows), headers=headers)


@router.get("/jobs/{job_id}", summary="Get a job", responses=documented(404))
async def get_job(
    gateway: TheGateway,
    job_id: JobId,
    wait: Annotated[
        float,
        Query(ge=0, description=f"Seconds to wait for a final status, up to {LONGEST_WAIT_S}."),
    ] = 0,
) -> JobView:
    store, began = gateway.store, time.monotonic()
    seen = None
    while True:
        waited_s = time.monotonic() - began
        is_late = waited_s >= min(wait, LONGEST_WAIT_S) or gateway.stopping.is_set()
        if (stamp := store.stamp(job_id)) != seen or is_late:
            job, seen = await run_in_threadpool(lambda: view(store, store.read(job_id))), stamp
            if job.status.is_final or is_late:
                return job
        # A short job is seen at once, and a long one costs little.
        await asyncio.sleep(min(0.005 + waited_s / 200, 0.25))


@router.post("/jobs/{job_id}/cancel", summary="Cancel a job", responses=documented(404, 409, 507))
def cancel_job(gateway: TheGateway, job_id: JobId) -> JobView:
    """The job is cancelled at once; its worker stops after the window that it is on."""
    job = states.cancel(gateway.store, job_id) or gateway.store.read(job_id)
    if job.status is not Status.CANCELLED:
        raise ApiError(409, "already_finished", f"The job has already {job.status.value}.")
    return view(gateway.store, job)


@router.delete("/jobs/{job_id}", status_code=204, summary="Erase a job", responses=documented(404))
def erase_job(gateway: TheGateway, job_id: JobId) -> None:
    """Stops the job if it runs, and erases its upload, record and results."""
    gateway.metrics.count(job_id)
    gateway.store.erase(job_id, gateway.workspace)
    gateway.processes.abandon(job_id)


def _review_row(job: JobView) -> Row:
    if not (review := job.review):
        return {}
    changed_at = review.history[-1].time.isoformat(timespec="seconds") if review.history else None
    return {
        "edited": review.revision > 0,
        "revision": review.revision,
        "review_status": review.status,
        "reader": review.reader,
        "reviewed_at": changed_at,
        "review_note": review.note,
        "attention": " | ".join(job.attention),
    }


def _after(cursor: str, ids: list[str], sort: Sort) -> list[str]:
    if sort in ("newest", "oldest"):  # an id gives its own place, whatever became of its job
        return [each for each in ids if (each < cursor if sort == "newest" else each > cursor)]
    if cursor not in ids:
        raise Refused("The cursor's job has left this list; go on with `offset` instead.")
    return ids[ids.index(cursor) + 1 :]
