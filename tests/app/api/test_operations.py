"""Readiness, metrics, logs, the API reference and the demo."""

import json
import re
import shlex
import subprocess
from importlib.util import find_spec

import psutil
from prometheus_client.parser import text_string_to_metric_families

from app.api.job_processes import PRELOAD
from tests.app.api.conftest import KEY
from tests.app.inputs import small_scan
from tests.app.service import COMMAND, eventually, running_service


def samples(service):
    families = text_string_to_metric_families(service.client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_readiness_names_the_device(service):
    [worker] = service.client.get("/health/ready").json()["workers"]
    assert worker["ready"]
    assert re.match("cpu|cuda", worker["device"])


def test_a_gpu_worker_without_its_gpu_is_not_ready_and_runs_nothing(stalled):
    job = stalled.submit(small_scan())
    eventually(lambda: "no device 'cuda:99'" in stalled.client.get("/health/ready").text)
    assert stalled.client.get("/health/ready").status_code == 503
    assert stalled.job(job, wait=1)["status"] == "queued"
    assert samples(stalled)["bisegmamba_jobs", "queued"] == 1
    assert samples(stalled)[("bisegmamba_workers_ready",)] == 0


def test_exports_are_imported_before_the_first_is_asked_for(stalled):
    children = psutil.Process(stalled.gateway.pid).children()
    assert any(repr(PRELOAD) in " ".join(child.cmdline()) for child in children)
    assert all(map(find_spec, PRELOAD))  # the fork server ignores a name that is wrong


def test_metrics_and_logs_follow_jobs_even_those_erased_between_scrapes(service):
    before = samples(service)
    good = service.segment(small_scan(), model="tiny")
    bad = service.segment(("notes.txt", b"no scan"), model="tiny")
    service.client.delete(good["links"]["self"])
    samples(service)
    after = samples(service)
    for key in [
        ("bisegmamba_jobs_finished_total", "succeeded"),
        ("bisegmamba_job_failures_total", bad["error"]["code"]),
        ("bisegmamba_stage_seconds_count", "predict"),
    ]:
        assert after[key] - before.get(key, 0) == 1
    assert {"queued", "running", "succeeded", "erased"} <= set(service.events(good))
    assert "notes.txt" not in service.log()


def test_the_api_reference_loads_nothing_from_elsewhere(service):
    page = service.client.get("/docs").text
    urls = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(urls) == 3
    assert all(re.match("/[^/]", url) and service.client.get(url).is_success for url in urls)


def test_schemathesis_finds_no_server_error_and_no_undocumented_answer(stalled, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [COMMAND.with_name("schemathesis"), "run", f"{stalled.url}/openapi.json"]
    options = ["--checks", checks, "--header", f"X-API-Key: {KEY}", "--seed", "1", "-n", "15"]
    # Readiness answers 503 here by design.
    options += ["--exclude-path", "/health/ready", "--phases", "examples,coverage,fuzzing"]
    ended = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout


def test_the_demo_prints_a_curl_line_that_works(tmp_path, tool):
    tool("curl")
    with running_service(tmp_path, flags=["--demo"]) as service:
        [line] = re.findall(r"^ +(curl .*)$", service.log(), re.MULTILINE)
        answer = subprocess.check_output([*shlex.split(line), "--noproxy", "*"])
        job = service.finish(json.loads(answer))
        assert (job["status"], job["model"], job["synthetic"]) == (
            "succeeded",
            "carotid-demo",
            True,
        )
        assert job["result"]["volumes_ml"]["vessel"] > 1
        assert service.client.get("/models").json()["demo"]
        sample = next(service.data_dir.glob("*.nii.gz"))
        assert service.client.get("/demo/sample").content == sample.read_bytes()
