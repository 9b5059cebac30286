"""Watching, cancelling, listing and deleting jobs."""

import csv
import re

from playwright.sync_api import expect

from tests.app.page.actions import choose_files, open_start, save, small_nifti


def test_a_running_job_shows_progress_and_is_cancelled_and_deleted(page, demo, tmp_path):
    thousands_of_windows = small_nifti(tmp_path / "long.nii", (100, 100, 100), spacing_mm=3)
    open_start(page, demo, "tiny")
    choose_files(page, thousands_of_windows)
    expect(page.get_by_role("heading", name=re.compile(r"Segmenting [1-9]\d?%"))).to_be_visible()
    path = page.url.partition("#")[2]

    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("heading", name="This job was cancelled")).to_be_visible()
    assert demo.client.get(path).json()["status"] == "cancelled"

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    page.goto(f"{demo.url}/#{path}")
    expect(page.get_by_role("alert")).to_have_text(demo.client.get(path).json()["error"]["message"])


def test_the_list_pages_filters_and_exports_by_keyboard(page, demo):
    for number in range(12):
        demo.segment((f"broken-{number}.nii", b"no scan"), model="tiny")
    jobs = demo.client.get("/jobs").json()["jobs"]
    failed = [job["name"] for job in jobs if job["status"] == "failed"]
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    open_start(page, demo)
    names = page.locator("tbody td:first-child a")

    page.get_by_role("radio", name="All").press("ArrowRight")
    expect(page.get_by_text("No queued jobs.")).to_be_visible()
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    expect(names).to_have_text(failed[:10])
    page.get_by_role("button", name="Older", exact=True).press("Enter")
    expect(names).to_have_text(failed[10:])
    with save(page, "Export CSV").path().open(encoding="utf-8-sig") as table:
        assert [row["name"] for row in csv.DictReader(table)] == failed[::-1]

    names.first.focus()
    for _ in range(2):  # the second request follows the drawing of the first
        page.wait_for_event("request")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=failed[10])).to_be_visible()
    page.go_back()
    expect(names).to_have_text(failed[10:])
    assert not any("/vendor/" in url for url in requested)
