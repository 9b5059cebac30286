"""What can go wrong only with a broker and several workers."""

import json
import time

import pytest
import redis

from tests.app.service import eventually, kill_tree
from tests.worker.trouble import Trouble

LISTS = ("bisegmamba", "bisegmamba:1")
SILENCE_S = 8  # longer than a healthy worker pauses on a busy machine


@pytest.fixture(scope="module")
def service(start_service):
    with start_service("celery", visibility_timeout_s=1, heartbeat_timeout_s=SILENCE_S) as service:
        yield service


@pytest.fixture
def broker(service):
    with redis.Redis("127.0.0.1", service.redis_port) as client:
        yield client


def messages(broker):
    return [json.loads(message) for name in LISTS for message in broker.lrange(name, 0, -1)]


def test_jobs_survive_a_flush_and_a_kill_of_redis(service, broker):
    running = Trouble(service, "slow").wait_for()
    queued = [Trouble(service) for _ in range(3)]
    ids = {trouble.job["id"] for trouble in queued}
    broker.flushall()
    eventually(lambda: ids <= {message["headers"]["id"] for message in messages(broker)})
    assert {message["content-type"] for message in messages(broker)} == {"application/json"}

    kill_tree(service.redis)
    eventually(lambda: service.client.get("/health/ready").status_code == 503)
    assert service.client.get("/health/ready").json()["error"]["code"] == "no_broker"
    queued.append(Trouble(service))  # accepted all the same
    service.start_redis()
    for trouble in (running.go(), *queued):
        assert trouble.succeeds()["attempts"] == 1


def test_a_job_longer_than_both_timeouts_runs_once_beside_an_idle_worker(service, broker):
    service.start_worker()
    service.wait_ready(2)
    broker.config_resetstat()
    long = Trouble(service, "slow").wait_for()
    Trouble(service).succeeds()  # the busy worker has not hoarded it

    eventually(lambda: "cmdstat_rpush" in broker.info("commandstats"))  # delivered again
    time.sleep(SILENCE_S)
    assert long.begun() == 1
    assert long.go().succeeds()["attempts"] == 1


def test_a_frozen_worker_loses_its_job_and_cannot_publish_when_it_thaws(service):
    trouble = Trouble(service, "slow_finish").wait_for("finish")
    record = json.loads((service.data_dir / "jobs" / trouble.job["id"] / "job.json").read_text())
    workers = service.client.get("/health/ready").json()["workers"]
    [pid] = [worker["pid"] for worker in workers if worker["name"] == record["worker"]]
    [frozen] = [worker for worker in service.ready_workers() if worker.pid == pid]
    frozen.suspend()
    job = trouble.wait_for("finish", times=2).go().succeeds()
    eventually(lambda: frozen not in service.ready_workers())
    frozen.resume()
    eventually(lambda: "stopped" in service.events(job))
    assert trouble.end() == job
    assert job["attempts"] == 2
