"""Describes and reads the bodies that routes take themselves.

FastAPI would read a declared body whole, whatever its size, before it checks the key.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from app.api.upload import receive_whole

_Body = TypeVar("_Body", bound=BaseModel)


def form_body(*required: str, **fields: Any) -> dict[str, Any]:
    schema = {"type": "object", "properties": fields, "required": list(required)}
    content = {"multipart/form-data": {"schema": schema}}
    return {"requestBody": {"required": bool(required), "content": content}}


def json_body(kind: type[BaseModel], *, required: bool = True) -> dict[str, Any]:
    schema = kind.model_json_schema()
    content = {"application/json": {"schema": _inlined(schema, schema.pop("$defs", {}))}}
    return {"requestBody": {"required": required, "content": content}}


async def receive_json(
    request: Request, kind: type[_Body], max_bytes: int, timeout_s: float
) -> _Body:
    """No body is as good as `{}`."""
    body = await receive_whole(request, max_bytes, timeout_s)
    try:
        return await run_in_threadpool(kind.model_validate_json, body or b"{}")
    except ValidationError as error:
        raise invalid(error) from None


def invalid(error: ValidationError) -> RequestValidationError:
    return RequestValidationError([e | {"loc": ("body", *e["loc"])} for e in error.errors()])


def _inlined(schema: Any, definitions: Mapping[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(part, definitions) for part in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(part, definitions) for key, part in schema.items()}
