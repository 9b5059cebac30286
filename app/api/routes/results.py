"""Downloading what a job made."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from app.api.errors import ApiError, documented
from app.api.gateway import Gateway, JobId, TheGateway
from model.report.carotid.schema import Shown, shown_fields
from model.report.schema import SAVED_FILES, Report
from model.results.exports import EXPORTS, available
from worker.jobs.record import Status
from worker.jobs.store import NoSuchJob

router = APIRouter(tags=["results"])

MEDIA_TYPES = {
    "mask": "application/gzip",
    "report": "application/json",
    "uncertainty": "application/gzip",
} | {name: export.media_type for name, export in EXPORTS.items()}

# The HTML report shares the API's origin, so it gets no scripts and no way out.
_SANDBOX = "sandbox allow-modals; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@router.get("/measurements", summary="List the carotid measurements")
def list_measurements() -> dict[str, Shown]:
    """The title, unit and decimal places of each value that a table of one carotid shows."""
    return shown_fields()


def _add_route(name: str) -> None:
    @router.get(
        f"/jobs/{{job_id}}/{name}",
        name=f"get_{name}",
        summary=f"Download {SAVED_FILES.get(name) or EXPORTS[name].filename}",
        description="" if name in SAVED_FILES else "It is made when it is first asked for.",
        response_class=FileResponse,
        responses={200: {"content": {MEDIA_TYPES[name]: {}}}, **documented(404, 409, 507)},
    )
    async def download(gateway: TheGateway, job_id: JobId) -> FileResponse:
        report = await run_in_threadpool(_report, gateway, job_id)
        if name in SAVED_FILES:
            path = gateway.store.result_dir(job_id) / SAVED_FILES[name]
        elif name in available(report):
            path = await gateway.exporter.file(job_id, name)
        else:
            raise ApiError(404, "no_such_result", f"This job has no {name}; see its links.")
        return _download(job_id, path, MEDIA_TYPES[name])


def _report(gateway: Gateway, job_id: str) -> Report:
    status = gateway.store.read(job_id).status
    if status is not Status.SUCCEEDED:
        raise ApiError(409, "no_result", f"The job has no results: its status is {status.value}.")
    return gateway.store.report(job_id)


def _download(job_id: str, path: Path, media_type: str) -> FileResponse:
    try:
        stat = path.stat()
    except FileNotFoundError:
        raise NoSuchJob(job_id) from None
    return FileResponse(
        path,
        stat_result=stat,
        media_type=media_type,
        filename=path.name,
        content_disposition_type="inline" if path.suffix in (".html", ".json") else "attachment",
        headers={"Content-Security-Policy": _SANDBOX},
    )


for _name in MEDIA_TYPES:
    _add_route(_name)
