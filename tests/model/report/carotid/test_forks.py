"""Plain Y-shaped carotids, which show few of the signs that real ones do."""

import re

import pytest

from model.report.carotid.measure import measure_carotid
from tests.model.report.carotid.shapes import draw, tube


def straight_fork(internal, external, stenosed=True):
    """A left carotid whose branches run straight to (x, y, z, diameter) from x = 25."""
    ica, eca = (tube((25, 0, 0, end[3]), end) for end in (internal, external))
    ica = ica.narrowed(20, 2) if stenosed else ica
    return measure_carotid(*draw([tube((25, 0, -25, 7), (25, 0, 2, 7)), ica, eca]))


def test_a_wider_neighbour_does_not_pinch_the_internal_at_the_fork():
    left = straight_fork((25, 13, 50, 4), (25, -13, 50, 5), stenosed=False).left
    assert left.min_lumen_diameter_mm == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize(
    ("internal", "external"),
    [
        ((38, 0, 50, 5), (12, 0, 50, 5)),
        ((25, 0, 60, 5), (43, 0, 35, 3.5)),
        ((12, 0, 55, 5), (35, 0, 32, 3.5)),
    ],
    ids=["only lateral", "straight on", "medial but longer and wider"],
)
def test_the_internal_is_found_in_a_flat_fork(internal, external):
    assert straight_fork(internal, external).left.stenosis_nascet_percent == pytest.approx(
        60, abs=5
    )


@pytest.mark.parametrize(
    ("internal", "external"),
    [
        ((12, 0, 50, 5), (38, 0, 50, 3.5)),
        ((25, -13, 50, 5), (25, 13, 50, 4)),
        ((25, -15, 70, 5), (25, 10, 32, 5)),
    ],
    ids=["wider but medial", "wider but in front", "longer but in front"],
)
def test_weak_signs_do_not_hide_a_stenosis_in_the_other_branch(internal, external):
    left = straight_fork(internal, external).left
    assert "cannot be told" in left.null_reasons["stenosis_nascet_percent"]


def test_branches_named_against_some_sign_are_warned_of():
    report = straight_fork((25, 13, 50, 4), (25, -13, 50, 5), stenosed=False)
    assert report.left.reference_diameter_mm == pytest.approx(4, abs=0.3)
    assert "branches of the left carotid" in report.warnings[-1]


def test_a_wider_branch_in_front_and_medial_is_the_external_however_narrowed():
    report = straight_fork((16, -9, 50, 6), (34, 9, 50, 4.5))
    assert report.left.stenosis_nascet_percent <= 5


def test_an_external_carotid_may_leave_at_a_wide_angle():
    left = straight_fork((25, 0, 55, 5), (25, -28, 12, 4)).left
    assert left.stenosis_nascet_percent == pytest.approx(60, abs=5)


@pytest.mark.parametrize(("z", "where"), [(-52, "below"), (68, "above")])
def test_a_stenosis_outside_the_graded_stretch_is_warned_of(z, where):
    trunk = tube((25, 0, -70, 7), (25, 0, -10, 7), (26, 2, 10, 5), (30, 10, 90, 5)).narrowed(z, 2)
    report = measure_carotid(*draw([trunk, tube((25, 1, 0, 4), (20, -14, 40, 4))]))
    assert report.left.min_lumen_diameter_mm > 4
    assert float(re.search(rf"(\d+) mm {where}", report.warnings[-1])[1]) == pytest.approx(
        abs(z), abs=6
    )
