"""Every error leaves as `{"error": {"code", "message"}}`."""

from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from model.errors import Refused
from model.folder import UnknownModel
from worker.jobs.disk import is_disk_full
from worker.jobs.record import DISK_FULL, Problem
from worker.jobs.review import NoSuchRevision, ReviewConflict
from worker.jobs.store import NoSuchJob

_MEANINGS = {
    400: "The body is not whole, or not well formed.",
    401: "The service has an API key, and the request does not carry it.",
    403: "The service has no API key, and the request comes from another website or host name.",
    404: "There is no such job or result.",
    408: "The upload fell silent.",
    409: "The job is not in a state that allows this, or another reader has saved first.",
    413: "The upload is too large.",
    415: "The body is not a form.",
    422: "A parameter cannot be used; the message says which.",
    429: "The queue is full. See `Retry-After`.",
    507: "The service's disk is full.",
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}

log = structlog.get_logger(__name__)


class ErrorBody(BaseModel):
    error: Problem


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status = status
        self.problem = Problem(code=code, message=message, **details)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": ErrorBody, "description": _MEANINGS[status]} for status in statuses}


def handle_errors(app: FastAPI) -> None:
    kinds = (ApiError, NoSuchJob, Refused, RequestValidationError, HTTPException, OSError)
    for kind in (*kinds, NoSuchRevision, ReviewConflict, Exception):
        app.add_exception_handler(kind, respond)


async def respond(request: Request, error: Exception) -> JSONResponse:
    status, problem = _explain(error)
    if status == 500 and isinstance(error, OSError):
        log.error("request failed", path=request.url.path, exc_info=error)
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(status)
    return JSONResponse(ErrorBody(error=problem).model_dump(), status, headers)


def _explain(error: Exception) -> tuple[int, Problem]:
    match error:
        case ApiError():
            return error.status, error.problem
        case NoSuchJob():
            return 404, Problem(code="no_such_job", message="There is no such job.")
        case NoSuchRevision():
            return 404, Problem(code="no_such_revision", message=f"There is no revision {error}.")
        case ReviewConflict():
            message = "Another reader has changed this result meanwhile, so yours was not saved."
            return 409, Problem(code="review_conflict", message=message)
        case UnknownModel():
            return 422, Problem(code=error.code, message=str(error), models=error.available)
        case Refused():
            return 422, Problem(code=error.code, message=str(error))
        case RequestValidationError():
            first = error.errors()[0]
            if first["loc"] == ("path", "job_id"):
                return _explain(NoSuchJob())
            name = next(part for part in reversed(first["loc"]) if isinstance(part, str))
            message = f"'{name}' is not valid: {first['msg']}."
            return 422, Problem(code="invalid_request", message=message)
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return error.status_code, Problem(code=code, message=f"{error.detail}.")
    if is_disk_full(error):
        return 507, DISK_FULL
    return 500, Problem(code="internal_error", message="The request failed; the log has the cause.")
