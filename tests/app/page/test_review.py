"""Correcting and accepting results in the page. The jobs are stored as a worker would have."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from model.scans.volume import Volume
from tests.app.inputs import nifti
from tests.app.page.actions import fits_its_width, pixels, wait_for_viewer, without_viewer
from tests.app.page.conftest import PHONE
from tests.app.page.test_result import crosshair_lps_mm
from tests.app.results import carotids, store_job

LABELS = {1: "bright", 2: "marked"}


@pytest.fixture
def reading(page, demo):
    """Opens a job's page, as the reader Ann."""
    page.add_init_script("localStorage.setItem('reader', 'Ann')")
    return lambda path: page.goto(f"{demo.url}/#{path}")


def mask_of(service, job):
    return np.asarray(nifti(service.client.get(f"{job}/mask").content).dataobj).T


def click_at_crosshair(page, plane):
    pixels(tile := page.locator(f"[data-plane={plane}]"))
    x, y = map(float, re.findall(r"[\d.]+", tile.locator(".crosshair").get_attribute("style")))
    box = tile.bounding_box()
    page.mouse.click(box["x"] + box["width"] * x / 100, box["y"] + box["height"] * y / 100)


def save_edits(page, revision):
    page.keyboard.press("Control+s")
    expect(page.get_by_role("region", name="Review")).to_contain_text(f"· revision {revision}")


def test_the_brush_reaches_the_scans_own_voxels_in_each_plane(page, demo, reading):
    # It is too long for a whole preview, and stored head first with its axes in another order.
    shape = (20, 24, 600)
    affine = np.array([[0, 0, 1.0, 5], [0, -1, 0, 9], [-0.5, 0, 0, 40], [0, 0, 0, 1]])
    scan, mask = np.full(shape, -1000, np.int16), np.zeros(shape, np.uint8)
    scan[:, 14:], mask[9, 14, [30, 300, 570]] = 300, 1
    job = store_job(demo, Volume(mask, affine), Volume(scan, affine), labels=LABELS)
    reading(job)
    wait_for_viewer(page)
    expect(page.get_by_text("Reduced preview")).to_be_visible()
    page.keyboard.press("c")
    expect(page.get_by_text("A block at full resolution")).to_be_visible()
    page.get_by_label("Zoom").fill("8")
    page.get_by_label("Label").select_option("Marked")
    page.get_by_label("Brush size").fill("5")
    page.locator("canvas").press("PageUp")  # which also puts the crosshair on a voxel's centre
    centre = np.rint(np.linalg.solve(affine, [*crosshair_lps_mm(page), 1]))[2::-1]
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - centre) * (1, 1, 0.5)
    ball = np.linalg.norm(offsets, axis=-1) <= 2.5

    expected = mask.copy()
    for revision, (plane, axis) in enumerate([("axial", 2), ("coronal", 1), ("sagittal", 0)], 1):
        click_at_crosshair(page, plane)
        save_edits(page, revision)
        expected[ball & (offsets[..., axis] == 0)] = 2
        np.testing.assert_array_equal(mask_of(demo, job), expected)

    page.get_by_label("Lowest value").fill("0")
    page.get_by_label("Ball").check()
    page.get_by_role("radio", name="Erase").check()
    click_at_crosshair(page, "coronal")
    page.keyboard.press("Control+z")
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    page.keyboard.press("Control+y")
    save_edits(page, 4)
    assert {*scan[ball & (expected > 0)]} == {-1000, 300}
    np.testing.assert_array_equal(mask_of(demo, job), expected * ~(ball & (scan > 0)))


def test_unsaved_edits_outlast_a_conflict_and_are_not_lost_unasked(page, demo, reading):
    mask, scan = carotids()
    job = store_job(demo, mask, scan)
    reading(job)
    wait_for_viewer(page)
    left, readout = (page.get_by_label(n, exact=True) for n in ("Left carotid", "Crosshair"))
    expect(left.locator("figure.profile")).to_contain_text("mm wide at")
    left.get_by_role("button", name="Bifurcation").click()
    expect(left.locator("figure.profile")).to_contain_text(re.compile(r"at −?0\.\d mm from"))
    page.get_by_role("button", name="Left 1").click()
    expect(readout).to_contain_text("Plaque")
    page.get_by_label("Right carotid").get_by_role("button", name="Bifurcation").click()
    expect(left.locator(".cursor")).to_have_count(0)

    before = left.locator(".stenosis").text_content()
    left.get_by_role("button", name="Narrowest").click()
    page.get_by_role("button", name="Correct the mask").click()
    page.get_by_label("Ball").check()
    page.get_by_label("Brush size").fill("6")
    click_at_crosshair(page, "axial")
    page.keyboard.press("a")
    expect(page.get_by_role("alert")).to_have_text("Save or discard your edits first.")
    with page.expect_event("dialog") as warning:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("link", name="All jobs").click()
    assert "unsaved edits" in warning.value.message
    expect(page).to_have_url(re.compile(job))

    demo.client.patch(f"{job}/mask", json={"voxels": [[0, 0, 0, 2]], "reader": "Ben"})
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Another reader")
    expect(page.get_by_role("button", name="Save")).to_be_enabled()
    save_edits(page, 2)
    assert mask_of(demo, job)[0, 0, 0] == 2
    percent = demo.client.get(job).json()["result"]["carotid"]["left"]["stenosis_nascet_percent"]
    expect(left.locator(".stenosis")).to_have_text(f"{percent}%")
    assert percent < int(before[:-1]) - 10

    page.get_by_role("button", name="Undo correction").click()
    expect(left.locator(".stenosis")).to_have_text(before)
    page.route("**/preview_uncertainty*", lambda route: route.abort(), times=1)
    page.get_by_role("checkbox", name="Uncertainty").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.get_by_role("checkbox", name="Uncertainty")).not_to_be_checked()
    page.set_viewport_size(PHONE)
    assert fits_its_width(page)


def test_a_result_opens_on_a_side_that_may_be_occluded(page, demo, reading):
    mask, scan = carotids(left_mm=2.5)
    broken = mask.voxels.copy()
    broken[80:, 36:, :72] = 0  # the right ICA, from 16 mm above the bifurcation
    job = store_job(demo, replace(mask, voxels=broken), scan)
    assert demo.client.get(job).json()["attention"][0] == "Right stenosis withheld"
    reading(job)
    wait_for_viewer(page)
    assert crosshair_lps_mm(page)[0] < -15


def test_a_reader_works_through_the_open_results_by_keyboard(page, demo):
    jobs = {
        name: store_job(demo, *carotids(left_mm), name=f"queue {name}")
        for name, left_mm in [("near", 1.5), ("healthy", 0.0), ("later", 0.0)]
    }
    without_viewer(page)
    page.goto(f"{demo.url}/#/?search=queue")
    expect(page.locator("tbody tr").first).to_contain_text("Left stenosis near 70%")
    page.get_by_role("link", name="queue near").click()
    page.get_by_text("Note, reader and history").click()
    page.get_by_label("Note").press_sequentially("a rare find")
    page.once("dialog", lambda dialog: dialog.accept("Ann"))
    page.get_by_role("button", name="Accept").click()
    for name, key in [("later", "n"), ("healthy", "r"), ("later", "a")]:
        expect(page).to_have_title(f"queue {name} – BiSegMamba")
        expect(page.get_by_role("button", name="Accept")).to_be_visible()
        page.keyboard.press(key)

    expect(page.locator("tbody .status")).to_have_text(["Accepted", "Rejected", "Accepted"])
    review = demo.client.get(jobs["near"]).json()["review"]
    assert [review[key] for key in ("status", "reader", "note")] == [
        "accepted",
        "Ann",
        "a rare find",
    ]
    page.get_by_label("Select all on this page").check()
    page.get_by_role("button", name="Reopen").click()
    expect(page.locator("tbody .status")).to_have_text(["Succeeded"] * 3)


def test_a_mark_is_dragged_and_a_side_overruled_beside_its_automatic_values(page, demo, reading):
    job = store_job(demo, *carotids())
    automatic = demo.client.get(job).json()["result"]["carotid"]["left"]
    without_viewer(page)
    reading(job)
    left, right = (page.get_by_role("region", name=f"{n} carotid") for n in ("Left", "Right"))
    expect(left.locator(".sections figure")).to_have_count(2)
    mark = left.locator("circle.minimum")
    mark.click()
    box = mark.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 - 12, box["y"], steps=2)
    page.mouse.up()
    expect(left).to_contain_text(f"minimum. Automatic: {automatic['stenosis_nascet_percent']}%")
    answer = demo.client.get(job).json()
    moved = answer["result"]["carotid"]["left"]
    assert answer["review"]["revision"] == 1
    assert 2 < automatic["min_lumen_distance_mm"] - moved["min_lumen_distance_mm"] < 6
    expect(left.locator(".stenosis")).to_have_text(f"{moved['stenosis_nascet_percent']}%")

    left.get_by_text("Overrule").click()
    left.get_by_role("button", name="This is the right carotid").click()
    expect(right).to_contain_text("Set by a reader: side, minimum.")
    left.get_by_role("button", name="It is occluded").click()
    expect(left.locator(".stenosis")).to_have_text("Occluded")
    left.get_by_role("button", name="Use the automatic values").click()
    expect(left).to_contain_text("Set by a reader: minimum.")
    left.get_by_role("button", name="Use the automatic values").click()
    expect(left.locator(".stenosis")).to_have_text(f"{automatic['stenosis_nascet_percent']}%")
    assert demo.client.get(job).json()["review"]["revision"] == 0
