"""The right vessel is measured, whatever else the mask holds."""

import numpy as np
import pytest

from model.report.carotid.measure import measure_carotid, split_sides
from tests.model.report.carotid.shapes import arch_to_siphon, draw, left_carotid, mirrored, tube

TRUNK, EXTERNAL = left_carotid()
STENOSED = TRUNK.narrowed(14, 2)
RIGHT = mirrored([TRUNK, EXTERNAL])


def assert_graded(side, percent):
    assert side.stenosis_nascet_percent == pytest.approx(percent, abs=5)
    assert abs(side.bifurcation_lps_mm[2]) < 6


@pytest.mark.parametrize(("joined_above", "lowest"), [(False, -165), (True, -165), (True, -50)])
def test_an_arch_to_siphon_tree_is_split_into_its_carotids(joined_above, lowest):
    (left, left_external), right, others = arch_to_siphon(joined_above)
    carotids = [left.narrowed(14, 2), left_external.narrowed(35, 1.2)], list(right)
    box = ((-75, -40, lowest), (75, 50, 130))
    report = measure_carotid(*draw([*carotids[0], *carotids[1], *others], (0.6, 0.6, 0.6), box))
    assert_graded(report.left, 60)  # neither the external's 1.2 mm nor the siphon's 1.5 mm
    assert_graded(report.right, 0)
    for side, (trunk, external), origin in zip(
        (report.left, report.right), carotids, (-112, -85), strict=True
    ):
        expected = trunk.part(low=max(origin, lowest)).volume_ml + external.volume_ml
        assert side.lumen_volume_ml == pytest.approx(expected, rel=0.12)


def test_the_arch_branches_are_not_taken_for_a_bifurcation():
    left, right, others = arch_to_siphon()
    report = measure_carotid(*draw([*left, *right, *others], box=((-75, -40, -135), (75, 50, -18))))
    for side in (report.left, report.right):
        assert side.bifurcation_lps_mm is None
        assert side.min_lumen_diameter_mm == pytest.approx(7, abs=0.3)


@pytest.mark.parametrize("branched", [False, True])
def test_a_dominant_external_carotid_is_not_taken_for_the_internal(branched):
    trunk, external = left_carotid(ica=4, eca=6)
    twigs = [
        tube((22, -4, 12, 3), (18, -14, 18, 3), (14, -24, 30, 2.5)),
        tube((21, -7, 28, 3.5), (28, -14, 38, 3), (32, -18, 55, 3)),
    ] * branched
    right = mirrored([trunk, external.narrowed(25, 1.5), *twigs])
    report = measure_carotid(*draw([trunk.narrowed(18, 2), external, *twigs, *right]))
    assert_graded(report.left, 50)
    assert_graded(report.right, 0)


@pytest.mark.parametrize("apart", [4.4, 3.6, 2])
def test_branches_that_touch_do_not_hide_a_stenosis(apart):
    external = tube(
        (24, 1, 0, 4), (22, -4, 10, 4), (23, -3, 22, 4), (27, 9 - apart, 34, 4),
        (27, 9 - apart, 42, 4), (24, -4, 54, 4), (22, -8, 65, 4),
    )  # fmt: skip
    report = measure_carotid(
        *draw([TRUNK.narrowed(14, 1.5), external, *mirrored([TRUNK, external])])
    )
    assert_graded(report.left, 70)
    assert_graded(report.right, 0)


def test_a_coiled_internal_carotid_is_followed_through_its_loop():
    coiled = tube(
        (22, 0, -45, 7), (23, 0, -12, 7), (24, 1, 0, 7.5), (26, 5, 10, 6), (27, 8, 20, 5),
        (27, 9, 34, 5), (33, 10, 42, 5), (39, 12, 35, 5), (33, 14, 28, 5), (27, 14, 36, 5),
        (26, 11, 55, 5), (26, 8, 70, 5),
    )  # fmt: skip
    report = measure_carotid(
        *draw([coiled.narrowed(14, 2), EXTERNAL, *mirrored([coiled, EXTERNAL])])
    )
    assert_graded(report.left, 60)
    assert_graded(report.right, 0)


def test_carotids_that_kiss_in_the_midline_stay_apart():
    medial = tube(
        (22, 0, -45, 7), (23, 0, -12, 7), (24, 1, 0, 7.5), (22, 7, 10, 6), (14, 10, 22, 5),
        (2.2, 12, 38, 5), (12, 10, 54, 5), (22, 8, 70, 5),
    )  # fmt: skip
    external = tube((24, 1, 0, 4), (25, -4, 10, 4), (26, -8, 55, 4))
    report = measure_carotid(
        *draw([medial.narrowed(14, 2), external, *mirrored([medial, external])])
    )
    assert_graded(report.left, 60)
    assert_graded(report.right, 0)


def test_a_dominant_external_carotids_last_fork_is_not_the_bifurcation():
    trunk, external = left_carotid(ica=4, eca=6)
    top = external.points[external.at_height(44)]
    ends = [tube((*top, 3.8), (*(top + step), 3.6)) for step in ((6, -6, 22), (-7, 0, 22))]
    left = [trunk.narrowed(18, 2), external.part(high=45), *ends]
    assert_graded(measure_carotid(*draw([*left, *RIGHT])).left, 50)


def test_tubes_joined_below_are_measured_apart():
    upright = tube((20, 0, 0, 6), (20, 0, 60, 6))
    crossbar = tube((-20, 0, 0, 10), (20, 0, 0, 10))
    report = measure_carotid(*draw([crossbar, upright, *mirrored([upright.narrowed(30, 2)])]))
    assert report.left.min_lumen_diameter_mm == pytest.approx(6, abs=0.3)
    assert report.right.min_lumen_diameter_mm == pytest.approx(2, abs=0.3)
    assert report.other_lumen_volume_ml == pytest.approx(crossbar.volume_ml, rel=0.2)


def test_islands_and_a_touching_vein_belong_to_neither_side():
    plaque = TRUNK.sleeve(6, 22, 0.5)
    box = ((-45, -20, -48), (50, 24, 74))
    clean = measure_carotid(*draw([plaque, STENOSED, EXTERNAL, *RIGHT], box=box))
    vein = tube((30.7, 3, -45, 10), (32.5, 3, -15, 10), (40, 8, 10, 10), (38, 14, 70, 9))
    mask, scan = draw([vein, plaque, STENOSED, EXTERNAL, *RIGHT], box=box)
    rng = np.random.default_rng(0)
    for z, y, x in rng.integers((0, 0, 70), (170, 80, 105), (60, 3)):
        mask.voxels[z : z + 3, y : y + 4, x : x + 4] = rng.integers(1, 3)
    report = measure_carotid(mask, scan)
    assert_graded(report.left, 60)
    assert report.left.lumen_volume_ml == pytest.approx(clean.left.lumen_volume_ml, rel=0.04)
    assert report.left.plaque_volume_ml == clean.left.plaque_volume_ml
    assert report.right.lumen_volume_ml == clean.right.lumen_volume_ml

    split = split_sides(mask, scan)
    assert np.array_equal(
        np.sort(np.concatenate(list(split.values()))), np.flatnonzero(mask.voxels)
    )
    volumes = {
        "left": (report.left.lumen_volume_ml, report.left.plaque_volume_ml),
        "right": (report.right.lumen_volume_ml, report.right.plaque_volume_ml),
        "other": (report.other_lumen_volume_ml, report.other_plaque_volume_ml),
    }
    for name, voxels in split.items():
        counts = np.bincount(mask.voxels.flat[voxels], minlength=3)[1:]
        assert counts * mask.voxel_ml == pytest.approx(volumes[name], abs=1e-4)
