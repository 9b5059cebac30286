"""Correcting a result, undoing that, and accepting or rejecting it."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from app.api.bodies import form_body, invalid, json_body, receive_json
from app.api.errors import ApiError, documented
from app.api.gateway import Gateway, JobId, TheGateway
from app.api.upload import Upload, receive
from app.api.views import JobView, review_of, view
from model.report.correction import Correction, Reader
from model.results.decision import Decision
from worker.jobs.review import Action, Review, ReviewConflict
from worker.jobs.store import input_path

MAX_JSON_BYTES = 2**16
MAX_PAINTED_BYTES = 2**25  # about two million voxels

router = APIRouter(tags=["review"])

Version = Annotated[
    NonNegativeInt | None,
    Field(description="The `review.version` that you saw. If it has risen since, you get a 409."),
]
_Index = Annotated[int, Field(ge=0, lt=2**31)]


class Change(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reader: Reader | None = None
    version: Version = None


class MaskFields(Change):
    labels: str | None = Field(None, description="The file's own numbering: '1=plaque,2=vessel'.")


class Painting(Change):
    voxels: list[tuple[_Index, _Index, _Index, _Index]] = Field(
        min_length=1, description="Each is [x, y, z, label], as the mask file is indexed."
    )


class Undoing(Change):
    revision: NonNegativeInt | None = Field(
        None, description="The one to go to; if left out, the one before the current correction."
    )


class ReviewChange(Decision):
    version: Version = None


_MASK_FILES = {
    "type": "array",
    "minItems": 1,
    "items": {"type": "string", "format": "binary"},
    "description": "A label map, a segmentation, DICOM SEG or RTSTRUCT, or a file for each label.",
}


@router.put(
    "/jobs/{job_id}/mask",
    summary="Replace a job's mask",
    responses=documented(400, 404, 408, 409, 413, 415, 507),
    openapi_extra=form_body(
        "file", file=_MASK_FILES, **MaskFields.model_json_schema()["properties"]
    ),
)
async def replace_mask(request: Request, gateway: TheGateway, job_id: JobId) -> JobView:
    """Measures it, and saves both as a new revision. The model's own result stays."""
    review = await run_in_threadpool(review_of, gateway.store, job_id)
    declared_bytes = int(request.headers.get("content-length", 0))
    gateway.admission.check_size(declared_bytes, declared_bytes)
    async with gateway.draft() as received:
        upload = Upload(received, list(MaskFields.model_fields))
        timeout_s = gateway.settings.upload_timeout_s
        await receive(request, upload, gateway.admission.check_size, timeout_s)
        try:
            fields = MaskFields.model_validate({name: upload.text(name) for name in upload.fields})
        except ValidationError as error:
            raise invalid(error) from None
        files = [(input_path(received, n), name) for n, name in enumerate(upload.names)]
        return await _correct(gateway, job_id, review, fields, "replace_mask", files, fields.labels)


@router.patch(
    "/jobs/{job_id}/mask",
    summary="Relabel voxels of a job's mask",
    responses=documented(400, 404, 408, 409, 413, 507),
    openapi_extra=json_body(Painting),
)
async def paint_mask(request: Request, gateway: TheGateway, job_id: JobId) -> JobView:
    """As replacing the mask, for a client that knows which voxels it changed."""
    review = await run_in_threadpool(review_of, gateway.store, job_id)
    timeout_s = gateway.settings.upload_timeout_s
    painting = await receive_json(request, Painting, MAX_PAINTED_BYTES, timeout_s)
    return await _correct(gateway, job_id, review, painting, "paint", painting.voxels)


@router.patch(
    "/jobs/{job_id}/review",
    summary="Accept, reject or overrule a result",
    responses=documented(400, 404, 408, 409, 413, 507),
    openapi_extra=json_body(ReviewChange),
)
async def change_review(request: Request, gateway: TheGateway, job_id: JobId) -> JobView:
    """Fields that are left out stay as they are. New overrides make a new revision."""
    review = await run_in_threadpool(review_of, gateway.store, job_id)
    timeout_s = gateway.settings.upload_timeout_s
    change = await receive_json(request, ReviewChange, MAX_JSON_BYTES, timeout_s)
    if change.overrides is not None:
        return await _correct(gateway, job_id, review, change, "overrule", change.overrides)
    _check_version(review, change.version)
    after = review.after("decide", status=change.status, reader=change.reader, note=change.note)
    return await run_in_threadpool(_save, gateway, job_id, after)


@router.post(
    "/jobs/{job_id}/undo",
    summary="Undo a correction",
    responses=documented(400, 404, 408, 409, 413, 507),
    openapi_extra=json_body(Undoing, required=False),
)
async def undo(request: Request, gateway: TheGateway, job_id: JobId) -> JobView:
    """Makes an earlier revision the current one. None is erased, so this can be undone too."""
    review = await run_in_threadpool(review_of, gateway.store, job_id)
    timeout_s = gateway.settings.upload_timeout_s
    undoing = await receive_json(request, Undoing, MAX_JSON_BYTES, timeout_s)
    _check_version(review, undoing.version)
    if undoing.revision is None and review.revision == 0:
        raise ApiError(409, "nothing_to_undo", "The result is the model's own.")
    revision = review.based_on if undoing.revision is None else review.known(undoing.revision)
    after = review.after("undo", revision=revision, reader=undoing.reader)
    return await run_in_threadpool(_save, gateway, job_id, after)


async def _correct(
    gateway: Gateway,
    job_id: str,
    review: Review,
    change: Change | ReviewChange,
    method: str,
    *arguments: object,
) -> JobView:
    """`method` is one of `OpenJob`'s."""
    _check_version(review, change.version)
    correction = Correction(revision=review.last_revision + 1, reader=change.reader or None)
    decided = change.model_dump(include={"status", "note"})
    async with gateway.draft() as draft:
        call = (review.revision, *arguments, correction, draft)
        revision = await gateway.processes.call(job_id, method, *call)
        is_new, is_same = revision == correction.revision, revision == review.revision
        if is_same and not any(value is not None for value in decided.values()):
            return await run_in_threadpool(view, gateway.store, gateway.store.read(job_id))
        action: Action = "correct" if is_new else "decide" if is_same else "undo"
        after = review.after(action, revision=revision, reader=change.reader, **decided)
        return await run_in_threadpool(_save, gateway, job_id, after, draft if is_new else None)


def _check_version(review: Review, seen: int | None) -> None:
    if seen not in (None, review.version):
        raise ReviewConflict


def _save(gateway: Gateway, job_id: str, review: Review, draft: Path | None = None) -> JobView:
    gateway.store.save_review(job_id, review, draft)
    gateway.listing.forget(job_id)
    return view(gateway.store, gateway.store.read(job_id))
