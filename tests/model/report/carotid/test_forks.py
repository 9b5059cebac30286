"""Plain Y-shaped carotids, which show few of the signs that real ones do."""

import re
from dataclasses import replace

import numpy as np
import pytest

from model.report.carotid.measure import measure_carotid
from tests.model.report.carotid.shapes import draw, left_carotid, mirrored, tube


def on_the_left(tubes):
    return measure_carotid(*draw([*tubes, *mirrored(left_carotid())]))


def straight_fork(internal, external, stenosed=True, bulb=None):
    """A left carotid whose branches run straight to (x, y, z, diameter) from x = 25."""
    ica, eca = (tube((25, 0, 0, end[3]), end) for end in (internal, external))
    if bulb:
        ica = replace(ica, diameters=np.interp(ica.along, (10, 22), (bulb, internal[3])))
    ica = ica.narrowed(30 if bulb else 20, 2) if stenosed else ica
    return on_the_left([tube((25, 0, -25, 7), (25, 0, 2, 7)), ica, eca])


def test_a_wider_neighbour_does_not_pinch_the_internal_at_the_fork():
    left = straight_fork((25, 13, 75, 4), (25, -13, 40, 5), stenosed=False).left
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


BEHIND_AND_LATERAL, IN_FRONT_AND_MEDIAL = (34, 9), (16, -9)


@pytest.mark.parametrize(
    ("heights", "external_mm", "bulb"),
    [((50, 50), 4, 7), ((75, 40), 4.5, None), ((50, 50), 5, None), ((50, 50), 4, None)],
    ids=["its bulb", "its length", "no sign", "only wider"],
)
def test_a_twisted_fork_is_named_by_other_signs_or_withheld(heights, external_mm, bulb, request):
    internal = (*IN_FRONT_AND_MEDIAL, heights[0], 5)
    left = straight_fork(internal, (*BEHIND_AND_LATERAL, heights[1], external_mm), bulb=bulb).left
    if request.node.callspec.id.startswith("its"):
        assert left.stenosis_nascet_percent == pytest.approx(60, abs=3)
    else:
        assert "cannot be told" in left.null_reasons["stenosis_nascet_percent"]


def test_a_twisted_fork_is_named_by_the_externals_branches():
    eca = tube((25, 0, 0, 4.5), (*BEHIND_AND_LATERAL, 50, 4.5))
    ica = tube((25, 0, 0, 5), (*IN_FRONT_AND_MEDIAL, 50, 5)).narrowed(20, 2)
    starts = (eca.points[eca.at_height(z)] for z in (14, 30))
    twigs = [tube((*start, 2), (*start + np.array([16, 4, 8]), 2)) for start in starts]
    left = on_the_left([tube((25, 0, -25, 7), (25, 0, 2, 7)), ica, eca, *twigs]).left
    assert left.stenosis_nascet_percent == pytest.approx(60, abs=3)


def test_position_alone_names_no_branch():
    left = straight_fork((*BEHIND_AND_LATERAL, 50, 5), (*IN_FRONT_AND_MEDIAL, 50, 5), False).left
    assert "cannot be told" in left.null_reasons["stenosis_nascet_percent"]


def test_branches_named_on_weak_signs_are_warned_of():
    report = straight_fork((25, 13, 50, 5), (25, -13, 50, 4), stenosed=False)
    assert report.left.reference_diameter_mm == pytest.approx(5, abs=0.3)
    assert "branches of the left carotid" in report.warnings[-1]


def test_weak_signs_do_not_hide_a_stenosis_in_the_other_branch():
    left = straight_fork((25, -13, 50, 3.8), (25, 13, 50, 5.5)).left
    assert "cannot be told" in left.null_reasons["stenosis_nascet_percent"]


def test_an_external_carotid_may_leave_at_a_wide_angle():
    left = straight_fork((25, 0, 55, 5), (25, -28, 12, 4)).left
    assert left.stenosis_nascet_percent == pytest.approx(60, abs=5)


@pytest.mark.parametrize(("z", "where"), [(-52, "below"), (72, "above")])
def test_a_stenosis_outside_the_graded_stretch_is_warned_of(z, where):
    trunk = tube((25, 0, -70, 7), (25, 0, -10, 7), (26, 2, 10, 5), (30, 10, 90, 5)).narrowed(z, 2)
    report = on_the_left([trunk, tube((25, 1, 0, 4), (20, -14, 40, 4))])
    assert report.left.min_lumen_diameter_mm > 4
    assert float(re.search(rf"(\d+) mm {where}", report.warnings[-1])[1]) == pytest.approx(
        abs(z), abs=6
    )


def test_the_external_is_not_graded_beside_a_long_stump_of_the_bulb():
    common = tube((25, 0, -45, 6), (25, 0, 0, 6), (29, 0, 8, 6))
    external = tube((29, 0, 8, 3.7), (30, 0, 30, 3.7), (32, 0, 70, 3.7))
    stump = tube((25, 0, 0, 5.6), (19, 0, 8, 5.4), (15, 0, 17, 5))
    side = measure_carotid(*draw([common, external, stump])).unknown_side
    assert "ends in the neck" in side.null_reasons["stenosis_nascet_percent"]
