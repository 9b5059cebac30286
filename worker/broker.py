"""Running through Celery. Redis carries job ids and nothing else, and may lose or repeat them."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import redis
import structlog
from celery import Celery
from kombu.exceptions import OperationalError

from worker.settings import WorkerSettings

QUEUE = "bisegmamba"
TASK = "bisegmamba.segment"
# Kombu keeps a list for each priority. A job that comes back has waited its turn, so it goes first.
RETURNING, NEW = 0, 1
LISTS = (QUEUE, f"{QUEUE}:{NEW}")
TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 5}

log = structlog.get_logger(__name__)


def celery_app(settings: WorkerSettings) -> Celery:
    app = Celery("bisegmamba", broker=settings.broker_url)
    app.conf.update(
        task_default_queue=QUEUE,
        task_serializer="json",
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,  # the sweep retries
        # Together these keep a busy worker from hoarding jobs while another is idle.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "visibility_timeout": settings.visibility_timeout_s,
            "unacked_restore_interval": min(settings.visibility_timeout_s, 100),
            "unacked_restore_throttle": 1,
            "priority_steps": [RETURNING, NEW],
            "sep": ":",
            **TIMEOUTS,
        },
    )
    return app


class CeleryQueue:
    """The gateway's end. One thread talks to Redis, so that no request ever waits for it."""

    problem: str | None = "Redis has not answered yet."

    def __init__(self, settings: WorkerSettings) -> None:
        self._app = celery_app(settings)
        self._redis = redis.Redis.from_url(self._app.conf.broker_url, **TIMEOUTS)
        self._thread = ThreadPoolExecutor(1)

    def publish(self, job_id: str) -> None:
        if not self.problem:
            self._thread.submit(self._watching, lambda: self._send(job_id, NEW))

    def republish(self, queued: list[str]) -> None:
        self._thread.submit(self._watching, lambda: self._send_missing(queued)).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _send(self, job_id: str, priority: int) -> None:
        self._app.send_task(TASK, (job_id,), task_id=job_id, priority=priority, ignore_result=True)

    def _send_missing(self, queued: list[str]) -> None:
        messages = (message for name in LISTS for message in self._redis.lrange(name, 0, -1))
        held = {json.loads(message)["headers"]["id"] for message in messages}
        newest = max(held, default="")
        for job_id in queued:
            if job_id not in held:
                self._send(job_id, RETURNING if job_id < newest else NEW)

    def _watching(self, talk: Callable[[], None]) -> None:
        try:
            talk()
            self.problem = None
        except (OperationalError, redis.RedisError, OSError) as error:
            problem = f"Redis cannot be used ({type(error).__name__})."
            if problem != self.problem:
                log.warning("redis cannot be used; jobs wait on disk", error=str(error))
            self.problem = problem


def consume(
    settings: WorkerSettings, run: Callable[[str], bool], threads: int, on_ready: Callable[[], None]
) -> None:
    """The worker's end. Threads share the one loaded model; the supervisor does what Celery's
    process pool would, and signals stay ours."""
    app = celery_app(settings)

    @app.task(name=TASK)
    def segment(job_id: str) -> None:
        run(job_id)

    app.WorkController(
        pool_cls="threads",
        concurrency=threads,
        ready_callback=lambda _: on_ready(),
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()
