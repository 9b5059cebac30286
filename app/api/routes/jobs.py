"""Watching, listing, cancelling and erasing jobs."""

import asyncio
import time
from bisect import bisect_left
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from app.api.errors import ApiError, documented
from app.api.gateway import JobId, TheGateway
from app.api.views import JobPage, JobView, view, views_of
from model.report.table import report_row
from model.tables import to_csv
from worker.jobs import states
from worker.jobs.record import ID_PATTERN, Status
from worker.jobs.store import JobStore

LONGEST_WAIT_S = 600

router = APIRouter(tags=["jobs"])

StatusFilter = Annotated[Status | None, Query(description="Only jobs with this status.")]


class CsvResponse(Response):
    media_type = "text/csv"


@router.get("/jobs", summary="List jobs")
def list_jobs(
    gateway: TheGateway,
    status: StatusFilter = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: Annotated[str | None, Query(pattern=ID_PATTERN, description="A page's `next`.")] = None,
) -> JobPage:
    ids = _ids(gateway.store, status)
    older = ids[: bisect_left(ids, cursor)] if cursor else ids
    jobs = list(islice(views_of(gateway.store, reversed(older), status), limit + 1))
    return JobPage(jobs=jobs[:limit], next=jobs[limit - 1].id if len(jobs) > limit else None)


@router.get("/jobs.csv", summary="Tabulate jobs", response_class=CsvResponse)
def tabulate_jobs(gateway: TheGateway, status: StatusFilter = None) -> Response:
    """One row for each job, oldest first, with its measurements or its error."""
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
        for job in views_of(gateway.store, _ids(gateway.store, status), status)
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
    gateway.exporter.abandon(job_id)


def _ids(store: JobStore, status: Status | None) -> list[str]:
    return store.index.ids(status) if status else store.ids()
