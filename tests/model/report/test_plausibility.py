"""A predicted side keeps its figures only if it looks like a carotid and does not shift."""

from dataclasses import replace

import numpy as np
import pytest

from model.folder import find_model
from model.report.measure import measure, remeasure
from model.scans.scan import Scan
from tests.model.report.carotid.shapes import draw, left_carotid, mirrored, moved

BOX = ((-34, -14, -46), (34, 16, 71))


def neck(left_mm=2.0, **changes):
    """A healthy right carotid, and a left one with plaque that narrows its 5 mm ICA."""
    trunk, external = left_carotid()
    left = [trunk.sleeve(12, 24, 0.5), trunk.narrowed(18, left_mm), external]
    return mirrored([trunk, external]), [replace(each, **changes) for each in left]


def carotid_report(tubes, shifted_tubes=None):
    mask, scan = draw(tubes, box=BOX)
    shifted = draw(shifted_tubes, box=BOX)[0] if shifted_tubes else mask
    return measure(mask, Scan((scan,)), find_model("carotid-demo", None), shifted).carotid


def assert_withheld(side, words):
    assert side.stenosis_nascet_percent is side.stenosis_grade is side.plaque_volume_ml is None
    assert side.calcified_volume_ml is None
    assert not side.plaques
    for field in ("stenosis_nascet_percent", "plaque_volume_ml"):
        assert words in side.null_reasons[field]


def test_a_small_change_under_shifted_windows_keeps_the_figures():
    right, left = neck()
    report = carotid_report(right + left, right + neck(2.2)[1])
    assert report.left.stenosis_nascet_percent == pytest.approx(60, abs=4)
    assert report.left.plaque_volume_ml > 0.1
    assert not report.warnings


@pytest.mark.parametrize(
    ("shifted_left", "words"),
    [
        (neck(3.2)[1], "the stenosis changes"),
        (neck()[1][:2], "can no longer be graded"),
        (moved(neck()[1], shift=(0, 0, 12)), "the bifurcation moves"),
        ([], "is not found"),
    ],
)
def test_only_the_side_that_changes_under_shifted_windows_is_withheld(shifted_left, words):
    right, left = neck()
    report = carotid_report(right + left, right + shifted_left)
    assert_withheld(report.left, words)
    assert report.right.stenosis_nascet_percent < 10
    assert sum(words in warning for warning in report.warnings) == 1


def test_a_side_that_is_dimmer_than_the_other_may_be_a_vein():
    right, left = neck(hu=180)
    report = carotid_report(right + left)
    assert_withheld(report.left, "may be a vein")
    assert report.right.stenosis_nascet_percent is not None


@pytest.mark.parametrize(("hu", "words"), [(45, "not filled with contrast"), (1300, "too dense")])
def test_what_is_not_contrast_is_no_carotid(hu, words):
    right, left = neck(hu=hu)
    report = carotid_report([replace(each, hu=hu) for each in right] + left)
    assert_withheld(report.left, words)
    assert_withheld(report.right, words)


def test_a_stenosis_that_the_scan_does_not_show_is_withheld():
    right, left = neck(1.5)
    mask, scan = draw(right + left, box=BOX)[0], draw(right + neck(4.5)[1], box=BOX)[1]
    report = measure(mask, Scan((scan,)), find_model("carotid-demo", None), mask).carotid
    assert_withheld(report.left, "contrast beyond")


def test_a_tube_that_forks_nowhere_may_be_any_artery():
    (side,) = carotid_report(neck()[1][:2]).sides.values()
    assert_withheld(side, "some other vessel")


def test_a_near_occlusion_that_shifted_windows_undo_is_not_even_warned_of():
    right, healthy = neck(5)
    trunk, external = left_carotid(ica=2.4)
    left = [trunk.sleeve(12, 24, 1), trunk.narrowed(18, 1), external]
    assert carotid_report(right + left).left.possible_near_occlusion
    report = carotid_report(right + left, right + healthy)
    assert_withheld(report.left, "nearly occluded")
    assert len(report.warnings) == 1


def test_a_doubt_lasts_until_that_side_is_edited():
    right, left = neck(hu=180)
    mask, scan = draw(right + left, box=BOX)
    predicted = measure(mask, Scan((scan,)), find_model("carotid-demo", None), mask)

    def erased(label, outermost):
        voxels = mask.voxels.copy()
        places = np.argwhere(voxels == label)
        voxels[*places[places[:, 2] == outermost(places[:, 2])].T] = 0
        return remeasure(predicted, replace(mask, voxels=voxels), Scan((scan,))).carotid

    assert_withheld(erased(1, min).left, "may be a vein")
    for label in (1, 2):
        assert erased(label, max).left.plaque_volume_ml > 0.1


def test_a_readers_own_mask_is_not_doubted():
    right, left = neck(hu=180)
    mask, scan = draw(right + left, box=BOX)
    report = measure(mask, Scan((scan,)), find_model("carotid-demo", None)).carotid
    assert report.left.stenosis_nascet_percent == pytest.approx(60, abs=4)


def test_an_empty_mask_says_what_the_scan_may_lack():
    mask, scan = draw(neck()[0], box=BOX)
    empty = replace(mask, voxels=np.zeros_like(mask.voxels))
    report = measure(empty, Scan((scan,)), find_model("carotid-demo", None), empty).carotid
    assert not report.sides
    assert "unenhanced" in report.null_reasons["left"]
