"""Jobs as clients see them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel, Field

from app.api.errors import ApiError
from model.report.schema import SAVED_FILES, Report
from model.results.attention import reasons
from model.results.exports import available
from worker.jobs.heartbeat import read_beat
from worker.jobs.record import Job, Problem, Status
from worker.jobs.review import Review
from worker.jobs.store import JobStore, NoSuchJob

PREDICTED = {"predicted_mask": "mask", "predicted_report": "report"}  # of revision 0

_EXAMPLE_ID = "01a2c3e8f4b07c5d9e21a6f03b84d7c1"


class JobView(BaseModel):
    id: str = Field(examples=[_EXAMPLE_ID])
    name: str = Field(description="The upload's name.", examples=["case_017.nii.gz"])
    model: str = Field(examples=["carotid"])
    synthetic: bool = Field(description="The model was trained on phantoms only.")
    series: str | None = Field(description="The DICOM series that was asked for.")
    status: Status
    stage: str | None = Field(description="What a running job is doing.", examples=["predict"])
    progress: float = Field(description="From 0 to 1.", examples=[0.4])
    position: int | None = Field(description="A queued job's place; 1 is next.")
    attempts: int = Field(description="How often a worker has begun it.", examples=[1])
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: Problem | None
    result: Report | None = Field(
        description="The current revision's report.json, once there is one."
    )
    review: Review | None = Field(description="Once the job has succeeded.")
    attention: list[str] = Field(
        description="Why a result that is still open needs a reader, the weightiest reason first.",
        examples=[["Left stenosis near 70%"]],
    )
    links: dict[str, str] = Field(
        description="`self` and, once the job has succeeded, each result that it has.",
        examples=[{"self": f"/jobs/{_EXAMPLE_ID}", "mask": f"/jobs/{_EXAMPLE_ID}/mask"}],
    )


class JobPage(BaseModel):
    jobs: list[JobView] = Field(description="In the order that was asked for.")
    total: int = Field(description="How many jobs pass the filters, on all pages together.")
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


def view(store: JobStore, job: Job, queued: list[str] | None = None) -> JobView:
    """`queued` saves listing the queue again for each job of a page."""
    review = store.review(job.id) if job.status is Status.SUCCEEDED else None
    report = store.report(job.id, review.revision) if review else None
    beat = read_beat(store.heartbeat(job)) if job.status is Status.RUNNING else None
    position = None
    if job.status is Status.QUEUED:
        position = 1 + bisect_left(queued or store.index.ids(Status.QUEUED), job.id)
    results = [*SAVED_FILES, *PREDICTED, *available(report)] if report else []
    is_open = review and review.status == "open"
    return JobView(
        **dict(job),
        stage=beat.stage if beat else None,
        progress=beat.progress if beat else float(report is not None),
        position=position,
        result=report,
        review=review,
        attention=[reason.text for reason in reasons(report)] if report and is_open else [],
        links={"self": f"/jobs/{job.id}"} | {name: f"/jobs/{job.id}/{name}" for name in results},
    )


def review_of(store: JobStore, job_id: str) -> Review:
    """For a request that needs the job's result."""
    status = store.read(job_id).status
    if status is not Status.SUCCEEDED:
        raise ApiError(409, "no_result", f"The job has no results: its status is {status.value}.")
    return store.review(job_id)


def views_of(store: JobStore, job_ids: Iterable[str], status: Status | None) -> Iterator[JobView]:
    """Leaves out jobs that have been erased, or have left `status`, since they were listed."""
    queued = store.index.ids(Status.QUEUED)
    for job in store.read_each(job_ids):
        if status in (None, job.status):
            with suppress(NoSuchJob):
                yield view(store, job, queued)
