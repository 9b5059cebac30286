"""What the service adds to a scan's own time, and how it holds up under load."""

import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.table import Row, timed
from model.card import ModelCard
from model.folder import save_model
from model.network import BiSegMamba
from model.network.config import preset_config
from model.segmenter import Segmenter
from tests.app.inputs import small_scan
from tests.app.service import Service, eventually, running_service
from tests.model.tiny import tiny_card, tiny_model
from worker.jobs.record import new_id

UPLOADS, UPLOAD_MB = 8, 500
STORED_JOBS = 10_000


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        models = folder / "models"
        tiny_model(models / "carotid")
        if shutil.which("redis-server"):
            with running_service(folder / "celery", celery_workers=1, models_dir=models) as service:
                yield _overhead(service, "Celery")
        with running_service(folder / "embedded", models_dir=models) as service:
            yield _overhead(service, "embedded")
            yield from _under_uploads(service)
            yield _listing(service)
        yield _restart(folder / "paper")


def _overhead(service: Service, mode: str) -> Row:
    name, content = small_scan()
    scan = service.folder / name
    scan.write_bytes(content)
    segmenter = Segmenter.load(service.models_dir / "carotid")
    pairs = [
        (timed(lambda: service.segment(scan), 1), timed(lambda: segmenter.segment(scan), 1))
        for _ in range(21)
    ]
    ours, bare = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
    work = f"small scan, POST to `succeeded`, {mode}"
    return Row(work, ours, bare, "its bare `segment()`", "ms", f"{ours - bare:.0f} ms more")


def _under_uploads(service: Service) -> Iterator[Row]:
    job = service.segment(small_scan())
    big = service.folder / "big"
    with big.open("wb") as file:
        file.writelines([random.Random(0).randbytes(10**6)] * UPLOAD_MB)
    gateway = psutil.Process(service.gateway.pid)
    before = peak = gateway.memory_info().rss
    command = ["curl", "-fsS", "--noproxy", "*", "-F", f"file=@{big}", f"{service.url}/segment"]
    began = time.perf_counter()
    uploads = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(UPLOADS)]
    delays = []
    while any(upload.poll() is None for upload in uploads):
        delays.append(1000 * timed(lambda: service.job(job), 1))
        peak = max(peak, gateway.memory_info().rss)
        time.sleep(0.01)
    took = time.perf_counter() - began
    if any(upload.returncode for upload in uploads):
        raise RuntimeError("an upload failed")
    load = f"{UPLOADS} uploads of {UPLOAD_MB} MB at once"
    p99 = statistics.quantiles(delays, n=100, method="inclusive")[-1]
    yield Row(f"status request during {load}, p99", p99, unit="ms", note=f"of {len(delays)}")
    note = f"from {before / 1e6:.0f} MB; all stored in {took:.0f} s"
    yield Row(f"gateway's memory growth during {load}", (peak - before) / 1e6, unit="MB", note=note)


def _listing(service: Service) -> Row:
    """The jobs are copies of a real one."""
    job_id = service.segment(small_scan())["id"]
    original = service.data_dir / "jobs" / job_id
    record = (original / "job.json").read_text()
    for copy_id in (new_id() for _ in range(STORED_JOBS)):
        copy = original.with_name(copy_id)
        copy.mkdir()
        (copy / "lock").touch()
        (copy / "result").symlink_to(original / "result")
        (copy / "job.json").write_text(record.replace(job_id, copy_id))
        (service.data_dir / "index" / "succeeded" / copy_id).touch()
    page_ms = 1000 * timed(lambda: service.client.get("/jobs").raise_for_status(), 11)
    table_s = timed(lambda: service.client.get("/jobs.csv").raise_for_status(), 1)
    note = f"all of them as CSV: {table_s:.1f} s"
    return Row(f"a page of `GET /jobs` among {STORED_JOBS:,}", page_ms, unit="ms", note=note)


def _restart(folder: Path) -> Row:
    network = preset_config("carotid", "paper")
    card = tiny_card(recipe={"window": (128, 128, 128)})
    state = {key: value.numpy() for key, value in BiSegMamba(network).state_dict().items()}
    save_model(folder / "models" / "carotid", ModelCard(**dict(card, network=network)), state)
    with running_service(folder) as service:
        [worker] = service.ready_workers()
        began = time.perf_counter()
        worker.kill()
        eventually(lambda: service.ready_workers() not in ([], [worker]))
        return Row("killed worker to warm again, paper size", time.perf_counter() - began)
