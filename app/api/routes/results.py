"""Downloading what a job made."""

from collections.abc import Iterator
from functools import partial
from operator import ge
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse

from app.api.errors import ApiError, documented
from app.api.gateway import Gateway, JobId, TheGateway
from app.api.views import PREDICTED, review_of
from model.errors import Refused
from model.report.carotid.schema import Shown, shown_fields
from model.report.schema import SAVED_FILES, Report
from model.results.exports import EXPORTS, available
from worker.jobs.store import NoSuchJob

router = APIRouter(tags=["results"])

Revision = Annotated[int | None, Query(ge=0, description="If left out, the current one.")]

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


@router.get(
    "/jobs/{job_id}/voxels/{volume}",
    summary="Download a volume, or a block of it",
    response_class=Response,
    responses={200: {"content": {"application/gzip": {}}}, **documented(404, 409, 507)},
)
async def get_voxels(
    gateway: TheGateway,
    job_id: JobId,
    volume: Literal["scan", "mask", "uncertainty"],
    box: Annotated[
        str | None,
        Query(
            pattern=r"^([0-9]{1,5},){3}[1-9][0-9]{0,4}(,[1-9][0-9]{0,4}){2}$",
            description="The first voxel's x, y and z, then the number along each axis.",
            examples=["160,160,200,192,192,192"],
        ),
    ] = None,
    channel: Annotated[int, Query(ge=0)] = 0,
    revision: Revision = None,
) -> Response:
    """As .nii.gz, with the voxels that the model was given. It is made anew for each request."""
    revision, report = await run_in_threadpool(_report, gateway, job_id, revision)
    box_xyz = list(map(int, box.split(","))) if box else None
    if channel >= report.scan["channels"]:
        raise Refused(f"The scan has {report.scan['channels']} channel(s), numbered from 0.")
    if box_xyz and any(map(ge, box_xyz, report.scan["shape_xyz"])):
        raise Refused("The box begins outside the scan.")
    async with gateway.draft() as draft:
        path = draft / f"{volume}.nii.gz"
        call = ("write_voxels", revision, volume, channel, box_xyz, path)
        await gateway.processes.call(job_id, *call)
        file, size = path.open("rb"), path.stat().st_size  # an open file outlasts its folder
    headers = {
        "Content-Length": str(size),
        "Content-Disposition": f'attachment; filename="{path.name}"',
    }
    return StreamingResponse(_chunks(file), media_type="application/gzip", headers=headers)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, 2**20), b"")


def _add_route(link: str) -> None:
    name = PREDICTED.get(link, link)
    filename = SAVED_FILES.get(name) or EXPORTS[name].filename

    async def download(gateway: TheGateway, job_id: JobId, revision: Revision = None) -> Response:
        revision, report = await run_in_threadpool(_report, gateway, job_id, revision)
        path = gateway.store.result_dir(job_id, revision) / filename
        if name not in (*SAVED_FILES, *available(report)):
            raise ApiError(404, "no_such_result", f"This job has no {name}; see its links.")
        if name in EXPORTS and not path.exists():
            await gateway.processes.call(job_id, "export", revision, name)
        return _download(job_id, path, MEDIA_TYPES[name])

    async def download_predicted(gateway: TheGateway, job_id: JobId) -> Response:
        return await download(gateway, job_id, 0)

    router.get(
        f"/jobs/{{job_id}}/{link}",
        name=f"get_{link}",
        summary=f"Download {filename}" + (" as the model made it" if link in PREDICTED else ""),
        description="" if name in SAVED_FILES else "It is made when it is first asked for.",
        response_class=FileResponse,
        responses={200: {"content": {MEDIA_TYPES[name]: {}}}, **documented(404, 409, 507)},
    )(download_predicted if link in PREDICTED else download)


def _report(gateway: Gateway, job_id: str, revision: int | None) -> tuple[int, Report]:
    revision = review_of(gateway.store, job_id).known(revision)
    return revision, gateway.store.report(job_id, revision)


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


for _link in (*MEDIA_TYPES, *PREDICTED):
    _add_route(_link)
