"""How long a reader waits: for the viewer, for a correction's new values, and for a search."""

import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.data import large_ct
from benchmarks.table import Row
from model.scans.volume import Volume
from tests.app.page.conftest import FLAGS, LAPTOP, PATIENCE_MS
from tests.app.results import carotids, nifti_bytes, store_job
from tests.app.service import Service, running_service
from tests.model.report.carotid.shapes import arch_to_siphon, draw
from worker.jobs.record import new_id

STORED_JOBS = 10_000
RUNS = 3
READING_MS = 15_000  # in which the page fetches the next result's preview
# Reading a pixel waits for all that has been drawn.
_FINISH_DRAWING = """async () => {
    await new Promise(requestAnimationFrame);
    const gl = document.querySelector("canvas").getContext("webgl2");
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
}"""


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        with running_service(scratch, wait=False, device="cuda:99") as service:
            mask, scan = _large_neck()
            jobs = [store_job(service, mask, scan, f"large {run}") for run in range(RUNS + 1)]
            yield from _over_http(service, jobs.pop(), mask)
            yield from _in_the_page(service, jobs)
            _copy_job(service, store_job(service, *carotids(), name="NAME"))
        with running_service(scratch, wait=False, device="cuda:99") as service:
            yield from _searching(service)


def _large_neck() -> tuple[Volume, Volume]:
    """Both carotids from the arch to the siphon, in 512 × 512 × 600 voxels."""
    scan = large_ct()
    left, right, _ = arch_to_siphon()
    tubes = [left[0].sleeve(9, 21, 0.3), left[0].narrowed(15, 2), left[1], *right]
    corners = [(scan.affine @ [*at, 1])[:3] for at in ((0, 0, 0), scan.voxels.shape[::-1])]
    mask, vessels = draw(tubes, spacing=scan.spacing_zyx_mm[::-1], box=corners)
    np.copyto(scan.voxels, vessels.voxels, where=mask.voxels > 0)
    return mask, scan


class _Watch:
    """Wall time, with the processor time of the service and the browser, which others cannot slow.

    Without a GPU the browser draws in software, and that time is given apart.
    """

    def __init__(self, unit: str = "s") -> None:
        self._unit, self._runs = unit, defaultdict(list)

    @contextmanager
    def timing(self, work: str, repeats: int = 1) -> Iterator[None]:
        before, began = _processor_s(), time.perf_counter()
        yield
        took = np.array([time.perf_counter() - began, *(_processor_s() - before)])
        self._runs[work].append(took / repeats * (1000 if self._unit == "ms" else 1))

    def rows(self) -> Iterator[Row]:
        for work, runs in self._runs.items():
            wall, working, drawing = np.median(runs, axis=0)
            note = f"processor: {working:.2g}" + f", and {drawing:.2g} drawing" * bool(drawing)
            yield Row(work, wall, unit=self._unit, note=note)


def _processor_s() -> np.ndarray:
    spent = np.zeros(2)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            spent[int("gpu-process" in " ".join(process.cmdline()))] += sum(process.cpu_times()[:4])
    return spent


def _over_http(service: Service, job: str, mask: Volume) -> Iterator[Row]:
    watch = _Watch()
    for run in range(RUNS + 1):
        mask.voxels[300, 256, run] = 2
        file = {"file": nifti_bytes(mask)}
        with watch.timing("`PUT` of a mask" + ", with the scan still to read" * (run == 0)):
            service.client.put(f"{job}/mask", files=file).raise_for_status()
    for run in range(RUNS):
        body = {"overrides": {"left": {"reference_distance_mm": 40 + run}}}
        with watch.timing("an override"):
            service.client.patch(f"{job}/review", json=body).raise_for_status()
    return watch.rows()


def _in_the_page(service: Service, jobs: list[str]) -> Iterator[Row]:
    watch = _Watch()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport=LAPTOP)
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script("localStorage.setItem('reader', 'A')")

        def drawn(selector: str) -> None:
            page.wait_for_function("(selector) => document.querySelector(selector)", arg=selector)
            page.evaluate(_FINISH_DRAWING)

        for run, job in enumerate(jobs):
            page.goto(f"{service.url}/#/?search={job[6:]}")  # so that no other is fetched early
            (link := page.get_by_role("link", name=f"large {run}")).wait_for()
            with watch.timing("the viewer, at a job's first opening"):
                link.click()
                drawn(".crosshair:not([hidden])")
            page.locator(".sections figure").first.wait_for()
            with watch.timing("the brush, on a block of the scan's own voxels"):
                page.keyboard.press("c")
                drawn(".painting")
            page.locator("canvas").click(position={"x": 150, "y": 60})
            drawn(".editing .primary:enabled")
            with watch.timing("a painted correction's new values"):
                page.keyboard.press("Control+s")
                drawn(".history li")
        page.goto(f"{service.url}/#/?search=large")
        page.get_by_role("link", name="large 0").click()
        for _ in range(RUNS):
            drawn(".crosshair:not([hidden])")
            page.wait_for_timeout(READING_MS)
            with watch.timing("the viewer, at the next result"):
                page.keyboard.press("n")
                page.wait_for_function("() => !document.querySelector('.crosshair')")
                drawn(".crosshair:not([hidden])")
    return watch.rows()


def _copy_job(service: Service, job: str) -> None:
    original = service.data_dir / job.lstrip("/")
    record = (original / "job.json").read_text()
    for number in range(STORED_JOBS):
        copy = original.with_name(new_id())
        copy.mkdir()
        (copy / "lock").touch()
        (copy / "result").symlink_to(original / "result")
        named = record.replace(original.name, copy.name).replace("NAME", f"site/p{number}.nii.gz")
        (copy / "job.json").write_text(named)
        (service.data_dir / "index" / "succeeded" / copy.name).touch()


def _searching(service: Service) -> Iterator[Row]:
    start, watch = _Watch(), _Watch("ms")
    with start.timing(f"the first search after a start, among {STORED_JOBS:,} jobs"):
        service.client.get("/jobs?search=p1").raise_for_status()
    for query in ("search=p4711", "search=p1", "search=site&sort=attention&limit=20"):
        with watch.timing(f"`{query}` among {STORED_JOBS:,} jobs", repeats=20):
            for _ in range(20):
                service.client.get(f"/jobs?{query}").raise_for_status()
    return chain(start.rows(), watch.rows())
