"""Making jobs: from an upload, or from the upload of an earlier job."""

import hashlib
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.api.bodies import form_body
from app.api.errors import ApiError, documented
from app.api.gateway import Gateway, JobId, TheGateway
from app.api.upload import FIELDS, MAX_TEXT_BYTES, Upload, receive, receive_choices
from app.api.views import JobView, view
from app.submit import Choices, KeyConflict
from worker.jobs.record import Job

router = APIRouter(tags=["jobs"])

Choice = Annotated[
    str | None, Query(max_length=MAX_TEXT_BYTES, description="The same as the form's field.")
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=255,
        description="Sending the same request again with the same key returns the first job.",
    ),
]
_CHOICES = {
    "model": {"type": "string", "description": "A name from /models.", "examples": ["carotid"]},
    "series": {
        "type": "string",
        "description": "Which DICOM series, where there are several.",
        "default": "",
    },
}
_FILES = {
    "type": "array",
    "minItems": 1,
    "items": {"type": "string", "format": "binary"},
    "description": "A volume, an archive, or every slice of a DICOM series.",
}


@router.post(
    "/segment",
    status_code=202,
    summary="Segment a scan",
    responses=documented(400, 408, 409, 413, 415, 429, 507),
    openapi_extra=form_body("file", file=_FILES, **_CHOICES),
)
async def segment(
    request: Request,
    response: Response,
    gateway: TheGateway,
    model: Choice = None,
    series: Choice = None,
    idempotency_key: IdempotencyKey = None,
) -> JobView:
    """Once this has answered 202 the job is on disk, and will reach exactly one final state."""
    admission = gateway.admission
    key = hashlib.sha256(idempotency_key.encode()).hexdigest() if idempotency_key else None
    is_repeat = key and gateway.store.find_by_key(key)
    declared_bytes = int(request.headers.get("content-length", 0))
    admission.check_size(declared_bytes, declared_bytes)
    with nullcontext() if is_repeat else admission.place_in_queue():
        async with gateway.draft() as draft:
            upload = Upload(draft, FIELDS, fingerprinted=key is not None)
            await receive(request, upload, admission.check_size, gateway.settings.upload_timeout_s)
            model, series = upload.text("model") or model, upload.text("series") or series
            choices = Choices(model, series, key, upload.fingerprint(model, series))
            submit = partial(gateway.submitter.submit, draft, upload.names, choices)
            return await run_in_threadpool(_accepted, gateway, response, submit)


@router.post(
    "/jobs/{job_id}/retry",
    status_code=202,
    summary="Segment a job's upload again",
    responses=documented(400, 404, 415, 429, 507),
    openapi_extra=form_body(**_CHOICES),
)
async def retry(
    request: Request,
    response: Response,
    gateway: TheGateway,
    job_id: JobId,
    model: Choice = None,
    series: Choice = None,
) -> JobView:
    """Makes a new job, with another series or model if given. The first job stays as it is."""
    gateway.admission.check_size(0, 0)
    fields = await receive_choices(request)
    choices = Choices(fields.get("model") or model, fields.get("series") or series)
    with gateway.admission.place_in_queue():
        async with gateway.draft() as draft:
            submit = partial(gateway.submitter.submit_again, draft, job_id, choices)
            return await run_in_threadpool(_accepted, gateway, response, submit)


def _accepted(gateway: Gateway, response: Response, submit: Callable[[], Job]) -> JobView:
    try:
        accepted = view(gateway.store, submit())
    except KeyConflict:
        message = "This Idempotency-Key has been used for a different upload."
        raise ApiError(409, "idempotency_conflict", message) from None
    response.headers["Location"] = accepted.links["self"]
    return accepted
