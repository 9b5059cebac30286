"""A reader's overrides, on tubes whose diameters are known."""

import pytest

from model.errors import Refused
from model.report.carotid.doubt import withhold
from model.report.carotid.measure import measure_carotid
from model.report.carotid.overrule import overrule
from model.report.carotid.schema import Side
from model.report.correction import SideOverrides
from tests.model.report.carotid.shapes import draw, left_carotid, mirrored

TRUNK, EXTERNAL = left_carotid()
IN_ECA = (21, -7, 22)


@pytest.fixture(scope="module")
def pair():
    """On the left the ICA narrows to 2 mm and then to 3 mm, and the ECA from 4 mm to 3 mm."""
    left = [TRUNK.narrowed(15, 2).narrowed(32, 3), EXTERNAL.narrowed(14, 3)]
    mask, scan = draw([*left, *mirrored([TRUNK, EXTERNAL])])
    return measure_carotid(mask, scan), mask, scan


def overruled(pair, **sides):
    report = overrule(*pair, {name: SideOverrides(**own) for name, own in sides.items()})
    for side in report.sides.values():
        nulls = {name for name in Side.model_fields if getattr(side, name) is None}
        assert nulls == side.null_reasons.keys()
    assert report.null_reasons.keys() == {"left", "right"} - report.sides.keys()
    return report


def test_the_stenosis_follows_the_sections_that_a_reader_chose(pair):
    second = tuple(TRUNK.points[TRUNK.at_height(32)])
    assert pair[0].left.stenosis_nascet_percent == pytest.approx(60, abs=4)
    moved = overruled(pair, left={"min_lumen_position_lps_mm": second, "reference_distance_mm": 55})
    assert (moved.left.stenosis_grade, moved.right) == ("mild", pair[0].right)
    assert moved.left.stenosis_nascet_percent == pytest.approx(40, abs=4)
    narrow = overruled(pair, left={"reference_position_lps_mm": second}).left
    assert narrow.reference_diameter_mm == pytest.approx(3, abs=0.2)
    passed = overruled(
        pair, left={"min_lumen_distance_mm": pair[0].left.reference_distance_mm + 3}
    ).left
    assert "Mark the reference too" in passed.null_reasons["stenosis_nascet_percent"]


def test_the_other_branch_is_measured_when_it_is_called_the_ica(pair):
    left = overruled(pair, left={"ica_position_lps_mm": IN_ECA}).left
    assert left.reference_diameter_mm == pytest.approx(4, abs=0.2)
    assert left.stenosis_nascet_percent == pytest.approx(25, abs=5)


def test_sides_are_swapped_and_a_lone_carotid_is_given_one(pair):
    swapped = overruled(pair, left={"side": "right"}, right={"side": "left"})
    assert (swapped.left, swapped.right) == (pair[0].right, pair[0].left)

    mask, scan = draw([TRUNK, EXTERNAL])
    lone = measure_carotid(mask, scan), mask, scan
    named = overruled(lone, unknown_side={"side": "left"}, right={"occluded": True})
    assert (named.left, named.unknown_side, named.warnings) == (lone[0].unknown_side, None, [])
    assert (named.right.stenosis_nascet_percent, named.right.lumen_volume_ml) == (100, 0)


def test_an_occlusion_keeps_only_what_holds_whichever_branch_was_followed(pair):
    left = overruled(pair, left={"occluded": True}).left
    assert (left.stenosis_grade, left.min_lumen_diameter_mm) == ("occluded", 0)
    assert (left.reference_diameter_mm, left.ica_tortuosity) == (None, None)
    assert left.lumen_volume_ml == pair[0].left.lumen_volume_ml


def test_a_doubted_side_gets_figures_only_once_a_reader_has_marked_it(pair):
    doubted = (withhold(pair[0], {"right": "It may be a vein."}), *pair[1:])
    other = overruled(doubted, left={"reference_distance_mm": 55})
    assert (other.right, other.warnings) == (doubted[0].right, doubted[0].warnings)
    marked = overruled(doubted, right={"reference_distance_mm": 55})
    assert (marked.right.stenosis_grade, marked.warnings) == ("none", [])


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"side": "right"}, "one side"),
        ({"ica_position_lps_mm": (23, 0, -12)}, "two branches"),
        ({"min_lumen_position_lps_mm": IN_ECA}, "mm from the common"),
        ({"min_lumen_position_lps_mm": (-27, -8, 20)}, "LPS"),
        ({"reference_distance_mm": 300}, "no diameter"),
        ({"reference_distance_mm": -25}, "beyond the minimum"),
    ],
)
def test_an_override_that_does_not_fit_is_refused(pair, own, cause):
    with pytest.raises(Refused, match=cause):
        overruled(pair, left=own)
