"""Job folders and their states, without processes."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from worker.jobs import states
from worker.jobs.record import Job, Problem, Status, id_prefix
from worker.jobs.store import INPUT_DIR, JobStore, NoSuchJob, input_path
from worker.jobs.sweep import Sweep
from worker.jobs.workspace import Workspace, clear_dead_workspaces


@pytest.fixture
def store(tmp_path):
    return JobStore(tmp_path)


@pytest.fixture
def workspace(store):
    with closing(Workspace(store.scratch)) as workspace:
        yield workspace


@pytest.fixture
def add(store, workspace):
    def add(**fields):
        with workspace.draft() as draft:
            (draft / INPUT_DIR).mkdir()
            input_path(draft, 0).write_bytes(b"scan")
            return store.add(Job(name="a", model="m", synthetic=False, **fields), draft, ["a"])

    return add


def publish(store, workspace, attempt, text):
    with workspace.draft() as draft:
        (draft / "mask").write_text(text)
        return states.succeed(store, attempt, draft, synthetic=False)


def sweep_of(store, workspace, retention_s=None):
    return Sweep(store, None, workspace, heartbeat_timeout_s=30, retention_s=retention_s)


def test_one_of_many_claims_wins(store, add):
    job = add()
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda n: states.claim(store, job.id, f"w{n}"), range(32)))
    assert [claim.attempts for claim in claims if claim] == [1]


def test_one_of_many_uploads_with_a_key_becomes_a_job(store, add):
    with ThreadPoolExecutor(8) as pool:
        ids = {job.id for job in pool.map(lambda _: add(key="k"), range(16))}
    assert list(ids) == store.ids()


def test_racing_endings_leave_one_final_state(store, workspace, add):
    problem = Problem(code="c", message="m")
    endings = [
        lambda job: states.cancel(store, job.id),
        lambda job: states.fail(store, job, problem),
        lambda job: publish(store, workspace, job, "mask"),
    ]
    with ThreadPoolExecutor(3) as pool:
        for _ in range(15):
            attempt = states.claim(store, add().id, "w")
            results = [pool.submit(end, attempt) for end in endings]
            [winner] = [result.result() for result in results if result.result()]
            assert store.read(attempt.id) == winner
            assert [s for s in Status if attempt.id in store.index.ids(s)] == [winner.status]
            assert store.result_dir(attempt.id).exists() == (winner.status is Status.SUCCEEDED)


def test_an_attempt_that_lost_its_job_cannot_publish(store, workspace, add):
    first = states.claim(store, add().id, "w1")
    states.requeue_crashed(store, first)
    second = states.claim(store, first.id, "w2")
    assert publish(store, workspace, first, "stale") is None
    assert publish(store, workspace, second, "fresh")
    assert (store.result_dir(first.id) / "mask").read_text() == "fresh"


def test_handing_back_is_never_held_against_a_job(store, add):
    job = add()
    for _ in range(2 * states.MAX_CRASHES):
        states.release(store, states.claim(store, job.id, "w"))
    assert store.read(job.id).status is Status.QUEUED


def test_the_sweep_requeues_jobs_of_dead_and_silent_workers_only(store, workspace, add):
    healthy, silent = (states.claim(store, add().id, workspace.name) for _ in range(2))
    orphan = states.claim(store, add().id, "gone")
    os.utime(store.heartbeat(silent), (0, time.time() - 31))
    sweep_of(store, workspace).requeue_lost()
    assert store.index.ids(Status.RUNNING) == [healthy.id]
    assert set(store.index.ids(Status.QUEUED)) == {silent.id, orphan.id}


def test_a_crash_between_a_record_and_its_index_entry_heals(store, workspace, add):
    requeued, running = add(), states.claim(store, add().id, "gone")
    store.index.file(requeued.id, Status.RUNNING)
    store.index.file(running.id, Status.QUEUED)
    assert states.claim(store, running.id, "w") is None
    sweep_of(store, workspace).requeue_lost()
    assert set(store.index.ids(Status.QUEUED)) == {requeued.id, running.id}


def test_the_index_is_rebuilt_from_the_folders(store, add, tmp_path):
    queued, cancelled, removed = add(), states.cancel(store, add().id), add()
    shutil.rmtree(store.jobs / removed.id)
    store.repair_index()
    assert store.index.ids(Status.QUEUED) == [queued.id]
    shutil.rmtree(tmp_path / "index")
    JobStore(tmp_path).repair_index()
    assert store.index.ids(Status.QUEUED) == [queued.id]
    assert store.index.ids(Status.CANCELLED) == [cancelled.id]


def test_only_jobs_that_ended_before_the_retention_time_expire(store, workspace, add):
    def old_job(digit):
        return add(id=id_prefix(time.time() - 1000) + digit * 20)

    waiting, just_ended, expired = map(old_job, "123")
    states.cancel(store, just_ended.id)
    long_ago = expired.created_at.replace(year=2020)
    store.change(expired.id, lambda job: job.replace(status=Status.CANCELLED, finished_at=long_ago))
    sweep_of(store, workspace).expire()
    assert len(store.ids()) == 3
    sweep_of(store, workspace, retention_s=100).expire()
    assert store.ids() == [waiting.id, just_ended.id]


def test_a_record_from_a_later_release_is_left_alone(store, add):
    record = store.jobs / add().id / "job.json"
    later = json.dumps(json.loads(record.read_text()) | {"format": 2})
    record.write_text(later)
    with pytest.raises(NoSuchJob):
        store.read(record.parent.name)
    assert states.claim(store, record.parent.name, "w") is None
    store.repair_index()
    assert record.read_text() == later


def test_clearing_spares_live_workspaces_and_other_folders(store, workspace):
    for name in ("dead.workspace", "the user's own"):
        (store.scratch / name).mkdir()
    clear_dead_workspaces(store.scratch)
    assert {path.name for path in store.scratch.iterdir()} == {
        workspace.path.name,
        "the user's own",
    }
