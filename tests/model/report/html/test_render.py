"""The HTML report, as a browser shows and prints it."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from model.phantom.make import make_phantom
from model.report.html.render import render_report
from model.report.measure import remeasure
from model.report.schema import ModelSummary, Report
from model.scans.colours import label_colour
from model.scans.scan import Scan
from model.scans.volume import Volume
from tests.model.report.carotid.shapes import draw, in_air, left_carotid, mirrored, moved
from tests.model.report.carotid.test_sides import stored_as

TRUNK, EXTERNAL = left_carotid()
LEFT = [TRUNK.sleeve(6, 22, 1), TRUNK.narrowed(14, 2), EXTERNAL]
CAROTID = {1: "vessel", 2: "plaque"}


@pytest.fixture(scope="module")
def page(tool):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium")).new_page()


def show(page, mask, scan, labels=CAROTID, name="test", synthetic=False):
    model = ModelSummary(
        name=name, sha256="ab" * 32, synthetic=synthetic, channels=("ct",), labels=labels
    )
    report = remeasure(Report(model=model, scan={}, volumes_ml={}), mask, Scan((scan,)))
    page.set_content(render_report(report, scan, mask))
    return report


def row(page, label):
    return page.locator(".measurements tr", has_text=label).first.locator("td").all_inner_texts()


def where_across(element, colour):
    """How far across an element, from 0 to 1, the middle of that colour lies."""
    pixels = np.array(Image.open(io.BytesIO(element.screenshot())).convert("RGB"), int)
    hues, hue = pixels - pixels.mean(axis=2, keepdims=True), colour - np.mean(colour)
    strength = np.linalg.norm(hues, axis=2)
    tinted = (strength > 20) & (hues @ hue > 0.98 * strength * np.linalg.norm(hue))
    return np.median(np.nonzero(tinted)[1]) / pixels.shape[1]


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (0, 0, 0)), ((2, 0, 1), (1, 1, 0))])
def test_a_left_stenosis_is_shown_on_the_patients_left(page, order, flips):
    volumes = draw([*LEFT, *mirrored([TRUNK, EXTERNAL])])
    report = show(page, *(stored_as(volume, order, flips) for volume in volumes))
    assert page.locator("#key-values thead th").all_inner_texts()[1:] == ["Right", "Left"]
    assert row(page, "NASCET")[1] == f"{report.carotid.left.stenosis_nascet_percent} %, moderate"
    assert float(row(page, "place on the profile")[1].split()[0]) == pytest.approx(14, abs=4)

    front = page.locator(".views svg").first
    plaque = where_across(front, label_colour(2))
    width = float(front.locator("image").get_attribute("width"))
    assert plaque > 0.7
    assert float(front.locator("text", has_text="L").get_attribute("x")) > 0.9 * width
    assert float(front.locator("circle").last.get_attribute("cx")) / width == pytest.approx(
        plaque, abs=0.03
    )

    profile = page.locator("section", has_text="Left carotid").locator("svg")
    minimum = float(profile.locator("circle").first.get_attribute("cx")) / 700
    assert where_across(profile, label_colour(2)) == pytest.approx(minimum, abs=0.03)


def test_each_sections_calipers_span_the_lumen_in_its_picture(page):
    slit = TRUNK.narrowed(24, 1.5, length=18, width=4.6, turn=0.6)
    show(page, *draw(moved([slit, EXTERNAL], (25, -15, 0)), (0.3, 0.3, 0.3)))
    figures = page.locator(".sections svg").all()
    for figure, diameter_mm in zip(figures, (1.5, 5), strict=True):
        png = base64.b64decode(figure.locator("image").get_attribute("href").partition(",")[2])
        grey = np.array(Image.open(io.BytesIO(png)).convert("L"))
        line = figure.locator("line")
        one, other = (np.array([float(line.get_attribute(a + n)) for a in "yx"]) for n in "12")
        assert np.linalg.norm(one - other) == pytest.approx(diameter_mm, abs=0.15)
        beyond = (other - one) / diameter_mm * 0.3
        places = np.array([one - beyond, one + beyond, other - beyond, other + beyond])
        bright = grey[tuple((places * len(grey) / 18).astype(int).T)] > 100
        assert bright.tolist() == [False, True, True, False]


def test_it_stands_alone_and_prints_on_three_pages(page):
    phantom = make_phantom(0)  # a short scan, whose vessels are drawn largest
    show(page, phantom.labels, phantom.scan, synthetic=True)
    links = re.findall(r'(?:href|src)="([^"]*)"|url\(|@import', page.content())
    assert len(links) > 6
    assert all(link.startswith("data:") for link in links)
    assert page.inner_text("body").count("research use") == 1
    assert "Synthetic model" in page.inner_text("h1")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 3


def test_nulls_are_shown_with_their_reasons(page):
    tubes = [TRUNK.part(high=25), TRUNK.part(low=28), EXTERNAL]
    mask, scan = draw(tubes, (0.8, 0.8, 1), ((-56, -55, -40), (56, 55, 65)))
    report = show(page, mask, in_air(scan))
    assert row(page, "NASCET") == ["n/a1", "n/a2"]
    assert page.locator("#key-values ol li").all_inner_texts() == [
        report.carotid.null_reasons["right"],
        report.carotid.left.null_reasons["stenosis_nascet_percent"],
    ]
    assert "Synthetic" not in page.content()


def test_a_carotid_of_unknown_side_is_not_called_left_or_right(page):
    show(page, *draw(moved(LEFT, shift=(-24, 0, 0))))
    assert page.locator("#key-values thead th").all_inner_texts()[1:] == ["Side unknown"]
    assert not re.search(r"\b(left|right)\b(?! angles)", page.inner_text("body"), re.IGNORECASE)


def test_other_models_get_volumes_and_slices_and_their_names_stay_text(page):
    labels = np.zeros((20, 30, 40), np.uint8)
    labels[5:15, 10:20, 25:35] = 3
    affine = np.diag([-1.0, 1, 2, 1])  # x runs to the patient's right
    name = "<script>document.title = 'run'</script>"
    show(page, Volume(labels, affine), Volume(labels * 0.5, affine), {3: name}, name)
    assert page.locator("script").count() == 0
    assert page.locator("tbody tr").inner_text().split("\t") == [name, "2.000"]
    assert page.locator(".views svg").count() == 6
    assert where_across(page.locator(".views svg").first, label_colour(3)) < 0.4


def test_an_empty_mask_still_shows_the_scan(page):
    empty = Volume(np.zeros((1, 12, 12), np.uint8), np.eye(4))
    show(page, empty, empty)
    assert "empty" in page.inner_text(".warnings")
    assert page.locator(".views svg").count() == 3
