"""The viewer and the measurements, checked by their pixels and their text."""

import json
import re

import nibabel
import numpy as np
import pytest
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform
from playwright.sync_api import expect
from scipy import ndimage

from model.phantom.make import make_phantom
from model.scans.colours import label_colour
from tests.app.page.actions import choose_files, open_start, pixels, save, wait_for_viewer

VESSEL, PLAQUE = label_colour(1), label_colour(2)
MUSCLE_HU = 50


@pytest.fixture(scope="module")
def right_carotid_only():
    """A phantom whose left half is plain muscle."""
    scan = make_phantom(5).scan
    image = nibabel.Nifti1Image(scan.voxels.T, np.diag([-1, -1, 1, 1]) @ scan.affine)
    image = nibabel.as_closest_canonical(image)  # the first axis now runs from left to right
    voxels = np.array(image.dataobj)
    voxels[: len(voxels) // 2] = MUSCLE_HU
    return nibabel.Nifti1Image(voxels, image.affine)


def coloured(picture, colour):
    return np.abs(picture - colour).max(-1) <= 8


def crosshair_lps_mm(page):
    text = page.get_by_label("Crosshair", exact=True).text_content()
    return [
        float(mm) * (1 if to in "LPS" else -1)
        for to, mm in re.findall(r"\b([LRAPSI]) ([\d.]+)", text)
    ]


@pytest.mark.parametrize(("stored_as", "tilt_rad"), [("RAS", 0), ("PIL", 0.2)])
def test_a_right_carotid_is_drawn_on_the_side_marked_r(
    page, demo, right_carotid_only, stored_as, tilt_rad, tmp_path
):
    turn = ornt_transform(io_orientation(right_carotid_only.affine), axcodes2ornt(stored_as))
    stored = right_carotid_only.as_reoriented(turn)
    tilt = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(x=tilt_rad, z=tilt_rad / 2))
    nibabel.save(nibabel.Nifti1Image(stored.dataobj, tilt @ stored.affine), tmp_path / "neck.nii")
    open_start(page, demo)
    choose_files(page, tmp_path / "neck.nii")
    wait_for_viewer(page)

    tiles = {plane: page.locator(f"[data-plane={plane}]") for plane in ("axial", "coronal")}
    for tile in tiles.values():
        box, mark = tile.bounding_box(), tile.get_by_text("R", exact=True).bounding_box()
        assert mark["x"] < box["x"] + box["width"] / 2
        picture = pixels(tile)
        _, columns = np.nonzero(coloured(picture, VESSEL))
        assert len(columns) > 10
        assert columns.max() < box["width"] / 2
        # The scan is drawn the same way round: its plain half is on the side marked L.
        marked_r, marked_l = np.array_split(picture[..., 0], 2, axis=1)
        assert (np.diff(marked_l) != 0).mean() < (np.diff(marked_r) != 0).mean() / 5

    expect(page.get_by_role("region", name="Left carotid")).to_contain_text("Not found")

    # In 3D, seen from the front, and shaded.
    picture = pixels(page.locator("[data-plane='3d']"))
    _, columns = np.nonzero((picture[..., 0] > 100) & (picture[..., 0] > 3 * picture[..., 1]))
    assert np.median(columns) < picture.shape[1] / 2

    # The crosshair opens on the report's narrowest place, which is in the artery.
    readout = page.get_by_label("Crosshair", exact=True).text_content()
    assert int(re.match(r"Vessel · (\d+) HU · R", readout)[1]) > 150


def test_the_sample_runs_in_one_click_and_every_control_works(page, demo):
    open_start(page, demo)
    page.get_by_role("button", name="Run the sample scan").click()
    wait_for_viewer(page)
    page.get_by_role("radio", name="Axial").check()
    report = demo.client.get(page.url.partition("#")[2]).json()["result"]
    expect(page.get_by_text("Synthetic", exact=True)).to_be_visible()
    expect(page.get_by_text("research use")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")

    for name in ("right", "left"):
        side, profile = report["carotid"][name], report["carotid"][name]["profile"]
        card = page.get_by_role("region", name=f"{name} carotid")
        expect(card).to_contain_text(f"{side['stenosis_nascet_percent']}%")
        for kind in ("Narrowest", "Reference"):
            label = f"{kind} section"
            assert pixels(card.get_by_role("img", name=label))[..., 1].max() > 100
        chart = card.get_by_role("slider")
        chart.press("End")
        assert crosshair_lps_mm(page) == pytest.approx(profile["position_lps_mm"][-1], abs=0.1)
        chart.locator("circle.minimum").click(force=True)
        assert crosshair_lps_mm(page) == pytest.approx(side["min_lumen_position_lps_mm"], abs=0.6)

    measurements = page.get_by_role("region", name="Measurements")
    measurements.get_by_text("Vessel", exact=True).click()
    angles = [str(report["carotid"][name]["bifurcation_angle_deg"]) for name in ("right", "left")]
    row = measurements.get_by_role("row", name="Bifurcation angle")
    expect(row.get_by_role("cell")).to_have_text(angles)

    canvas = page.locator("canvas")
    x, _, z = crosshair_lps_mm(page)
    canvas.press("ArrowRight")
    canvas.press("PageUp")
    assert crosshair_lps_mm(page)[0] > x
    assert crosshair_lps_mm(page)[2] > z

    def area(colour):
        return coloured(pixels(canvas), colour).sum()

    outline = area(VESSEL)
    page.get_by_label("Opacity").fill("1")
    filled = area(VESSEL)
    assert filled > 2 * outline > 0
    plaque = area(PLAQUE)
    page.get_by_label("Zoom").fill("4")
    vessel = coloured(pixels(canvas), VESSEL)
    assert area(PLAQUE) > 4 * plaque  # it lies at the crosshair, so it stays in view
    canvas.click(position={"x": 20, "y": 60})
    expect(page.get_by_label("Crosshair", exact=True)).not_to_contain_text("Vessel")
    row, column = ndimage.maximum_position(ndimage.distance_transform_edt(vessel))
    canvas.click(position={"x": int(column), "y": int(row)})
    expect(page.get_by_label("Crosshair", exact=True)).to_contain_text("Vessel")
    page.get_by_role("checkbox", name="Vessel").uncheck()
    assert (area(VESSEL), area(PLAQUE) > 0) == (0, True)

    before = pixels(canvas)
    page.get_by_label("Window").select_option(index=2)
    assert pixels(canvas).mean() > before.mean() + 10

    def blue():
        picture = pixels(canvas)
        return (picture[..., 2] > picture[..., 0] + 60).sum()

    crosshair = blue()
    box = page.get_by_role("checkbox", name="Uncertainty")
    box.check()
    expect(box).not_to_have_attribute("aria-busy", "true")
    assert blue() > crosshair + 200
    box.uncheck()
    assert blue() == crosshair

    saved = save(page, "Measurements")
    assert saved.suggested_filename == "sample_synthetic_report.json"
    assert json.loads(saved.path().read_text()) == report


def test_smoothing_the_3d_surface_erases_no_thin_lumen(page, demo):
    lumen = np.zeros((9, 9, 9), int)
    lumen[:, 4, 4] = 1
    open_start(page, demo)
    field = page.evaluate(
        """async (labels) => {
            const { surfaceField } = await import("/static/js/viewer/surface.js");
            return [...surfaceField(labels, [9, 9, 9])];
        }""",
        lumen.ravel().tolist(),
    )
    assert np.array_equal(np.array(field) > 127, lumen.ravel())
