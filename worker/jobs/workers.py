"""What each worker says of itself, in its workspace. Readiness is made of these."""

import time
from contextlib import suppress

from pydantic import BaseModel, Field

from model.atomic import replacing
from worker.jobs.store import JobStore
from worker.jobs.workspace import Workspace, live_workspaces

STATUS_FILE = "worker.json"


class WorkerStatus(BaseModel):
    name: str = Field(examples=["gpu-host-3fa85f64"])
    pid: int
    ready: bool = False
    device: str | None = Field(None, examples=["cuda:0 (NVIDIA H100 80GB HBM3)", "cpu"])
    problem: str | None = Field(None, description="Why it is not ready.")


def write_status(workspace: Workspace, status: WorkerStatus) -> None:
    with replacing(workspace.path / STATUS_FILE) as file:
        file.write_text(status.model_dump_json(), encoding="utf-8")


def live_workers(store: JobStore, heartbeat_timeout_s: float) -> list[WorkerStatus]:
    workers = []
    for workspace in live_workspaces(store.scratch).values():
        file = workspace / STATUS_FILE
        with suppress(FileNotFoundError):  # a gateway's workspace, or a worker that is leaving
            status = WorkerStatus.model_validate_json(file.read_bytes())
            if time.time() - file.stat().st_mtime > heartbeat_timeout_s:
                status.ready, status.problem = False, "It has stopped responding."
            workers.append(status)
    return workers
