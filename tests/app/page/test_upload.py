"""From the user's files to jobs."""

import re
import shutil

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
    for stray in ("Thumbs.db", "notes.odt", "LICENSE", "deeper/list.pkl"):
        (tmp_path / "cohort" / stray).write_text("no scan")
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
    expect(page.get_by_text("Left out 6 files")).to_be_visible()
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
    seg = save(page, "DICOM SEG")
    assert seg.path().read_bytes()[128:132] == b"DICM"
    assert seg.suggested_filename == "study_series-3_seg.dcm"
    assert demo.client.get("/jobs?search=study").json()["total"] == 1


def test_the_series_of_two_patients_are_told_apart_and_both_segmented(page, demo, tmp_path):
    for number, folder in enumerate(("first", "second-ID12342"), start=1):
        small_series(
            tmp_path / "two" / folder, 1, "CTA", 8, study=number, patient=f"ID1234{number}"
        )
    open_start(page, demo, "tiny")
    choose_files(page, shutil.make_archive(tmp_path / "two", "zip", tmp_path / "two"))
    expect(page.get_by_text("These series are of 2 patients.")).to_be_visible()
    cells = page.locator("tbody td:nth-child(2)").all_text_contents()
    assert [cell[0] for cell in cells] == ["1", "2"]
    assert {cell[1:] for cell in cells} == {"two.zip/first", "two.zip/second-..."}
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_role("button", name="Segment 2 series").click()
    expect(page.get_by_role("row").filter(has_text="two.zip")).to_contain_text(["Succeeded"] * 2)
    assert demo.client.get("/jobs?search=two.zip").json()["total"] == 2


def test_a_folder_without_a_scan_makes_no_job(page, demo, tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "draft.pdf").write_text("no scan")
    open_start(page, demo, "tiny")
    drop(page, tmp_path / "papers")
    expect(page.get_by_text("No scan was found among 1 file: draft.pdf.")).to_be_visible()
    assert demo.client.get("/jobs?search=papers").json()["total"] == 0


def test_a_late_cancel_leaves_no_job_and_a_failure_shows_on_every_view(page, demo, tmp_path):
    held = []
    page.route("**/segment", lambda route: held.append(route))
    open_start(page, demo, "tiny")
    choose_files(page, [small_nifti(tmp_path / f"late-{name}.nii") for name in "ab"])
    uploads = page.get_by_role("list", name="Uploads").get_by_role("listitem")
    eventually(lambda: uploads.count() == len(held) == 2)
    uploads.first.get_by_role("button", name="Cancel").dblclick()
    held[0].continue_()
    expect(uploads).to_contain_text(["late-b.nii"])
    expect(uploads).to_have_count(1)
    assert demo.client.get("/jobs?search=late-").json()["total"] == 0

    page.evaluate("location.hash = '#/jobs/elsewhere'")
    held[1].abort()
    page.get_by_text("1 upload failed").click()
    expect(uploads).to_contain_text("The service cannot be reached.")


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
