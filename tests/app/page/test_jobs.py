"""Watching, cancelling, listing and deleting jobs."""

import csv
import re

from playwright.sync_api import expect

from tests.app.page.actions import choose_files, fits_its_width, open_start, save, small_nifti
from tests.app.page.conftest import PHONE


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


def test_the_list_searches_pages_and_exports_by_keyboard_and_deletes_in_bulk(page, demo):
    broken = [f"broken-{number}{'-of-a-long-name' * 6}.nii" for number in range(22)]
    for name in broken:
        demo.segment((name, b"no scan"), model="tiny")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    open_start(page, demo)
    names = page.locator("tbody a.scan")

    page.get_by_role("radio", name="All").press("ArrowRight")
    expect(page.get_by_text("No queued jobs.")).to_be_visible()
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    page.get_by_label("Search by name").fill("LONG broken")
    page.get_by_label("Order").select_option("Name")
    expect(names).to_have_text(broken[:20])
    expect(page.get_by_text("22 jobs")).to_be_visible()
    page.get_by_role("button", name="Next").press("Enter")
    expect(names).to_have_text(broken[20:])
    page.reload()
    expect(page.get_by_text("Page 2 of 2")).to_be_visible()
    with save(page, "Export CSV").path().open(encoding="utf-8-sig") as table:
        assert [row["name"] for row in csv.DictReader(table)] == broken

    names.first.focus()
    for _ in range(2):  # the second request follows the drawing of the first
        page.wait_for_event("request")
    page.keyboard.press("Enter")
    expect(page).to_have_title(f"{broken[20]} – BiSegMamba")
    page.set_viewport_size(PHONE)
    assert fits_its_width(page)
    page.get_by_role("link", name="All jobs").click()
    expect(names).to_have_text(broken[20:])
    assert fits_its_width(page)
    assert not any("/vendor/" in url for url in requested)

    page.get_by_label("Select all on this page").check()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(names).to_have_text(broken[:20])
    assert demo.client.get("/jobs?search=broken-").json()["total"] == 20


def test_the_page_claims_nothing_during_an_outage_and_is_whole_after_it(page, demo):
    page.route(re.compile(r"/(jobs\?|models$)"), lambda route: route.fulfill(status=502))
    open_start(page, demo)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute_all()
    expect(page.get_by_text("Drop scans here")).to_be_visible()

    page.get_by_label("Search by name").fill("no such name")
    expect(page.get_by_text("No job matches.")).to_be_visible()
    page.route("**/jobs?*", lambda route: route.abort())
    expect(page.get_by_text("No job matches.")).to_have_count(0)
