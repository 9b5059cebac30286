"""From the user's files to jobs."""

import re

from playwright.sync_api import expect

from tests.app.page.actions import (
    choose_files,
    drop,
    open_start,
    save,
    small_nifti,
    small_series,
    without_viewer,
)
from tests.app.service import eventually

MARKUP = "<img src=x onerror=alert(1)>"


def job_on_show(page, service):
    return service.client.get(page.url.partition("#")[2]).json()


def test_a_drop_of_many_scans_makes_one_job_each(page, demo, tmp_path):
    for name in ("first.nii.gz", "deeper/second.nii"):
        small_nifti(tmp_path / "cohort" / name)
    (tmp_path / "cohort" / "first.json").write_text("{}")
    small_nifti(tmp_path / "cohort" / "first_seg.nii.gz")
    small_series(tmp_path / "dicom" / "p1", 1, "CTA", slices=120)  # over one batch of entries
    small_series(tmp_path / "dicom" / "p2", 2, "CTA", slices=20, study=2)
    open_start(page, demo, "tiny")
    drop(page, tmp_path / "cohort", tmp_path / "dicom", small_nifti(tmp_path / f"{MARKUP}.nii"))

    names = {
        "cohort/first.nii.gz",
        "cohort/deeper/second.nii",
        "dicom/p1",
        "dicom/p2",
        f"{MARKUP}.nii",
    }
    for name in names:
        expect(page.get_by_role("row").filter(has_text=name)).to_contain_text("Succeeded")
    jobs = {job["name"]: job for job in demo.client.get("/jobs?limit=5").json()["jobs"]}
    assert set(jobs) == names
    assert jobs["dicom/p1"]["result"]["scan"]["shape_xyz"] == [24, 24, 120]
    expect(page.locator("main img, main b")).to_have_count(0)


def test_a_series_is_picked_without_uploading_again(page, demo, tmp_path):
    small_series(tmp_path / "study" / "a", 2, "Plain", slices=20)
    small_series(tmp_path / "study" / "b", 3, MARKUP, slices=30)
    uploads = []
    page.on("request", lambda request: request.url.endswith("/segment") and uploads.append(1))
    without_viewer(page)
    open_start(page, demo, "tiny")
    choose_files(page, tmp_path / "study", "Choose a folder")

    page.get_by_role("row").filter(has_text=MARKUP).get_by_role("button").click()
    expect(page.get_by_role("region", name="Details")).to_contain_text(f"3 {MARKUP}")
    assert job_on_show(page, demo)["result"]["scan"]["shape_xyz"] == [24, 24, 30]
    assert len(uploads) == 1
    expect(page.locator("main img, main b")).to_have_count(0)

    expect(page.get_by_role("region", name="Viewer")).to_contain_text("needs a browser with WebGL")
    assert save(page, "DICOM SEG").path().read_bytes()[128:132] == b"DICM"


def test_a_file_that_is_no_scan_gets_the_services_sentence(page, demo, tmp_path):
    (tmp_path / "notes.txt").write_text("not a scan")
    open_start(page, demo, "tiny")
    choose_files(page, tmp_path / "notes.txt")
    expect(page.get_by_role("heading", name="This scan was not segmented")).to_be_visible()
    expect(page.locator("main").get_by_role("alert")).to_have_text(
        job_on_show(page, demo)["error"]["message"]
    )


def test_an_upload_shows_progress_and_can_be_cancelled_or_tried_again(page, demo, tmp_path):
    scan = small_nifti(tmp_path / "slow.nii", (100, 100, 100), spacing_mm=0.3)
    without_viewer(page)
    open_start(page, demo, "tiny")
    uploads = page.get_by_role("list", name="Uploads")
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 50_000}

    network.send("Network.emulateNetworkConditions", slow)
    earlier = set(demo.data_dir.glob("scratch/*/tmp*"))
    choose_files(page, scan)
    expect(uploads).to_contain_text(re.compile(r"Uploading [1-9]\d?%"))
    arriving = eventually(lambda: set(demo.data_dir.glob("scratch/*/tmp*")) - earlier)
    uploads.get_by_role("button", name="Cancel").click()
    expect(uploads.get_by_role("listitem")).to_have_count(0)
    # New conditions lift the throttle, and the rest of the file could then outrun the abort.
    eventually(lambda: not any(draft.exists() for draft in arriving))

    network.send("Network.emulateNetworkConditions", slow | {"offline": True})
    choose_files(page, scan)
    expect(page.locator("main")).to_contain_text("The service cannot be reached.")
    network.send("Network.emulateNetworkConditions", slow | {"uploadThroughput": -1})
    page.route("**/segment", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Try again").click()
    expect(uploads).to_contain_text("The service cannot be reached.")
    uploads.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("region", name="Downloads")).to_be_visible()
    assert [job["name"] for job in demo.client.get("/jobs").json()["jobs"]].count("slow.nii") == 1
