"""For orchestrators and Prometheus. The health routes need no key."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from app.api.gateway import TheGateway
from worker.jobs.record import Problem
from worker.jobs.workers import WorkerStatus, live_workers

health = APIRouter(tags=["operations"])
router = APIRouter(tags=["operations"])


class Liveness(BaseModel):
    live: bool = True


class Readiness(BaseModel):
    ready: bool
    workers: list[WorkerStatus]
    error: Problem | None = Field(description="Why the service is not ready.")


@health.get("/health/live", summary="Whether the gateway answers")
async def live() -> Liveness:
    return Liveness()


@health.get(
    "/health/ready",
    summary="Whether a job would run",
    responses={503: {"model": Readiness, "description": "Jobs are accepted, and will wait."}},
)
def ready(gateway: TheGateway, response: Response) -> Readiness:
    workers = live_workers(gateway.store, gateway.settings.heartbeat_timeout_s)
    error = None
    if not any(worker.ready for worker in workers):
        reason = workers[0].problem if workers else "None is running."
        error = Problem(code="no_worker", message=f"No worker is ready. {reason}")
    elif gateway.queue.problem:
        error = Problem(code="no_broker", message=gateway.queue.problem)
    response.status_code = 503 if error else 200
    return Readiness(ready=error is None, workers=workers, error=error)


@router.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse)
def metrics(gateway: TheGateway) -> Response:
    return Response(gateway.metrics.render(), media_type=CONTENT_TYPE_LATEST)
