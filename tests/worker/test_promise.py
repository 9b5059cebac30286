"""After a 202 a job reaches exactly one final state, with whole results. In both modes."""

import json
import signal
import subprocess

import nibabel as nib
import numpy as np
import psutil

from tests.app.inputs import nifti
from tests.app.service import begin_upload, eventually, kill_tree
from tests.worker.trouble import Trouble


def test_real_scans_posted_with_curl_come_back_as_good_masks(service, shared, tool):
    folder = shared / "data" / "hippocampus"
    scores = []
    for scan in sorted((folder / "imagesTs").iterdir())[:6]:
        form = ["-F", f"file=@{scan}", "-F", "model=hippocampus"]
        command = [tool("curl"), "-sS", "--noproxy", "*", *form, f"{service.url}/segment"]
        job = service.finish(json.loads(subprocess.check_output(command)))
        mask = nifti(service.client.get(job["links"]["mask"]).content).get_fdata()
        truth = nib.load(folder / "labelsTs" / scan.name.replace("_0000", "")).get_fdata()
        for label in (1, 2):
            ours, true = mask == label, truth == label
            scores.append(2 * (ours & true).sum() / (ours.sum() + true.sum()))
    assert np.mean(scores) >= 0.85
    assert service.log().count('"model": "hippocampus", "device"') == 1  # loaded once


def test_one_job_is_read_and_one_written_while_a_third_has_the_device(service):
    writing = Trouble(service, "slow_finish").wait_for("finish")
    predicting = Trouble(service, "slow").wait_for("predict")
    reading = Trouble(service).wait_for("read")
    waiting = Trouble(service)
    assert eventually(lambda: predicting.now()["progress"] == 0.5)
    assert (predicting.now()["status"], predicting.now()["stage"]) == ("running", "predict")
    assert reading.begun("predict") == 0
    assert (waiting.now()["status"], waiting.now()["position"]) == ("queued", 1)
    for trouble in (writing.go(), predicting.go(), reading, waiting):
        assert trouble.succeeds()["attempts"] == 1


def test_cancel_stops_a_running_job_and_keeps_the_worker_warm(service):
    workers = service.ready_workers()
    running = Trouble(service, "slow").wait_for()
    assert service.client.post(f"/jobs/{running.job['id']}/cancel").json()["status"] == "cancelled"
    Trouble(service).succeeds()
    assert running.end()["status"] == "cancelled"
    assert running.begun("finish") == 0
    assert service.ready_workers() == workers


def test_a_job_erased_while_it_runs_leaves_nothing(service):
    doomed = Trouble(service, "slow_finish").wait_for("finish")
    assert service.client.delete(doomed.job["links"]["self"]).status_code == 204
    doomed.go()
    Trouble(service).succeeds()
    assert not list(service.data_dir.rglob(f"*{doomed.job['id']}*"))
    assert not list(service.data_dir.glob("scratch/*/*/*"))


def test_out_of_memory_is_retried_once_and_then_explained(service):
    assert Trouble(service, "oom_once").succeeds()["attempts"] == 1
    assert Trouble(service, "oom").end()["error"]["code"] == "out_of_memory"


def test_a_readers_bug_fails_its_job_alone_and_its_message_reaches_no_log(service):
    buggy, next_one = Trouble(service, "bug"), Trouble(service)
    assert buggy.end()["error"]["code"] == "internal_error"
    next_one.succeeds()
    assert "ValueError" in service.log()
    assert buggy.label not in service.log()


def test_a_job_that_kills_its_worker_fails_and_its_neighbour_does_not(service):
    killer = Trouble(service, "kill").wait_for()
    neighbour = Trouble(service).wait_for("read")
    job = killer.go().end()
    assert (job["status"], job["error"]["code"]) == ("failed", "worker_lost")
    assert killer.begun() == 3
    assert neighbour.succeeds()["attempts"] == 2


def test_a_broken_cuda_context_restarts_the_worker(service):
    service.wait_ready()
    [before] = service.ready_workers()
    assert Trouble(service, "illegal_access").succeeds()["attempts"] == 2
    assert not before.is_running()


def test_sigterm_hands_work_back(service, mode):
    running = Trouble(service, "slow").wait_for()
    command = service.gateway if mode == "embedded" else service.workers[-1]
    command.send_signal(signal.SIGTERM)
    assert command.wait(30) == 0
    record = json.loads((service.data_dir / "jobs" / running.job["id"] / "job.json").read_text())
    assert (record["status"], record["crashes"]) == ("queued", 0)
    service.start_gateway() if mode == "embedded" else service.start_worker()
    running.go().succeeds()


def test_killing_everything_mid_job_and_mid_upload_loses_only_the_upload(service, mode):
    done = Trouble(service).succeeds()
    running = Trouble(service, "slow").wait_for()
    others = [Trouble(service) for _ in range(3)]
    jobs_before = len(list(service.data_dir.glob("jobs/*")))
    with begin_upload(service, 9_000_000, sent_bytes=3_000_000):
        [half] = eventually(lambda: list(service.data_dir.glob("scratch/*/*/input/*")))
        service.kill_everything()

    service.start_gateway()
    if mode == "celery":
        service.start_redis()
        service.start_worker()
    for trouble in (running.go(), *others):
        trouble.succeeds()
    assert service.job(done) == done
    assert not half.exists()
    assert len(list(service.data_dir.glob("jobs/*"))) == jobs_before


def test_a_worker_does_not_outlive_its_killed_command(service, mode):
    [worker] = service.ready_workers()
    command = service.gateway if mode == "embedded" else service.workers[-1]
    command.kill()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 30)
    kill_tree(command)
