"""`job.json`: what was asked for, and how far it has come."""

import secrets
import time
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

ID_PATTERN = r"^[0-9a-f]{32}$"


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def is_final(self) -> bool:
        return self not in (Status.QUEUED, Status.RUNNING)


class Problem(BaseModel):
    """Why a job failed, or a request was refused."""

    code: str = Field(description="For programs.", examples=["unknown_model"])
    message: str = Field(description="For people.", examples=["There is no model 'carotid'."])
    series: list[dict[str, Any]] | None = Field(
        None,
        description="With `several_series`: the candidates. Retry with one's `choose` as `series`.",
        exclude_if=lambda series: series is None,
    )
    models: list[str] | None = Field(
        None,
        description="With `unknown_model`: the models there are.",
        exclude_if=lambda models: models is None,
    )


DISK_FULL = Problem(
    code="disk_full", message="The service's disk is full; erase some jobs and try again."
)


def id_prefix(epoch_s: float) -> str:
    """Sorts after the id of every job that was made earlier."""
    return f"{max(0, int(epoch_s * 1000)):012x}"


def new_id() -> str:
    return id_prefix(time.time()) + secrets.token_hex(10)


def now() -> datetime:
    return datetime.now(UTC)


class Job(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    id: str = Field(default_factory=new_id)
    name: str
    model: str
    synthetic: bool
    series: str | None = None
    key: str | None = None  # a digest of the Idempotency-Key
    fingerprint: str | None = None  # a digest of the request that came with that key

    status: Status = Status.QUEUED
    created_at: datetime = Field(default_factory=now)
    started_at: datetime | None = None
    finished_at: datetime | None = None
    attempts: int = 0
    crashes: int = 0  # attempts whose worker died
    worker: str | None = None
    error: Problem | None = None

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)
