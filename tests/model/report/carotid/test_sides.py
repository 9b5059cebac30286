"""Left is the patient's left, or the report says that it cannot tell."""

import itertools

import numpy as np
import pytest

from model.report.carotid.measure import measure_carotid
from model.scans.volume import Volume
from tests.model.report.carotid.shapes import draw, in_air, left_carotid, mirrored, moved, tube

TRUNK, EXTERNAL = left_carotid()
LEFT = [TRUNK.sleeve(6, 22, 0.5), TRUNK.narrowed(14, 2), EXTERNAL]
COARSE = (0.6, 0.7, 0.9)


def stored_as(volume, order, flips):
    """The same voxels at the same places, with the array's axes permuted and reversed."""
    voxels, axes = volume.voxels.transpose(order), volume.affine[:3, 2::-1][:, order]
    origin = volume.affine[:3, 3].copy()
    for axis in np.flatnonzero(flips):
        origin += axes[:, axis] * (voxels.shape[axis] - 1)
        voxels, axes[:, axis] = np.flip(voxels, axis), -axes[:, axis]
    return Volume(voxels, np.vstack([np.c_[axes[:, ::-1], origin], (0, 0, 0, 1)]))


def shifted(volumes, x):
    return [
        Volume(each.voxels, each.affine + np.outer((x, 0, 0, 0), (0, 0, 0, 1))) for each in volumes
    ]


def sides_of(report):
    return [name for name in ("left", "right", "unknown_side") if getattr(report, name)]


@pytest.fixture(scope="module")
def both():
    volumes = draw([*LEFT, *mirrored([TRUNK, EXTERNAL])], COARSE, ((-33, -13, -25), (33, 14, 50)))
    return volumes, measure_carotid(*volumes)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_every_axis_order_and_flip_gives_the_same_report(both, order):
    volumes, expected = both
    for flips in itertools.product((False, True), repeat=3):
        report = measure_carotid(*(stored_as(each, order, flips) for each in volumes))
        assert report.left.stenosis_nascet_percent == pytest.approx(60, abs=5)
        assert report.left.min_lumen_position_lps_mm[0] > 20
        assert report.left.plaque_volume_ml == expected.left.plaque_volume_ml > 0
        assert report.right.plaque_volume_ml == 0
        for side, same in ((report.left, expected.left), (report.right, expected.right)):
            assert side.lumen_volume_ml == same.lumen_volume_ml
            assert side.min_lumen_diameter_mm == pytest.approx(same.min_lumen_diameter_mm, abs=0.05)


@pytest.mark.parametrize("x", [-400, -30, 33, 250])
def test_a_pair_needs_no_origin_in_the_midline(both, x):
    report = measure_carotid(*shifted(both[0], x))
    assert report.left.plaque_volume_ml > 0 == report.right.plaque_volume_ml


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("x", [0, -45, 45, 300])
def test_a_lone_carotid_takes_its_side_from_the_neck_and_not_the_origin(side, x):
    # The neck is also far from the middle of the scan, on the misleading side.
    left_box = ((-56, -55, -25), (130, 55, 50))
    tubes, box = (
        (LEFT, left_box) if side == "left" else (mirrored(LEFT), ((-130, -55, -25), (56, 55, 50)))
    )
    mask, scan = draw(tubes, (0.9, 0.9, 1), box)
    report = measure_carotid(*shifted([mask, in_air(scan)], x))
    assert sides_of(report) == [side]
    assert list(report.null_reasons) == ["right" if side == "left" else "left"]
    assert report.warnings == []


@pytest.mark.parametrize(("x_range", "x"), [((-45, 45), 0), ((-45, 45), 45), ((12, 45), 0)])
def test_without_an_outline_a_lone_carotid_gets_no_side(x_range, x):
    box = ((x_range[0], -15, -25), (x_range[1], 15, 50))
    report = measure_carotid(*shifted(draw(LEFT, COARSE, box), x))
    assert sides_of(report) == ["unknown_side"]
    assert report.unknown_side.stenosis_nascet_percent == pytest.approx(60, abs=5)


@pytest.mark.parametrize(
    "neighbour",
    [
        tube((40, 3, -25, 9), (41, 8, 10, 9), (40, 14, 50, 9)),
        tube((13, 18, -25, 3.5), (12, 18, 10, 3.5), (13, 20, 50, 3.5)),
        tube((-13, 18, -25, 3.5), (-12, 18, 10, 3.5), (-13, 20, 50, 3.5)),
    ],
    ids=["jugular", "vertebral", "opposite vertebral"],
)
def test_another_vessel_is_not_taken_for_the_missing_side(neighbour):
    report = measure_carotid(*draw([*LEFT, neighbour], COARSE, ((-50, -15, -25), (50, 25, 50))))
    assert sides_of(report) == ["unknown_side"]
    assert report.unknown_side.plaque_volume_ml > 0


def test_a_turned_and_tilted_head_keeps_its_sides():
    tubes = moved([*LEFT, *mirrored([TRUNK, EXTERNAL])], (15, -25, 40))
    report = measure_carotid(*draw(tubes, COARSE))
    assert report.left.plaque_volume_ml > 0 == report.right.plaque_volume_ml


VEIN = tube((54, 3, -25, 9), (55, 5, 10, 9), (54, 6, 50, 9))


@pytest.mark.parametrize("lowest_x", [-62, 10])
def test_a_vein_further_out_does_not_make_a_left_carotid_the_right_one(lowest_x):
    report = measure_carotid(*draw([*LEFT, VEIN], COARSE, ((lowest_x, -15, -25), (62, 15, 50))))
    assert report.right is None
    assert (report.left or report.unknown_side).plaque_volume_ml > 0


@pytest.mark.parametrize(
    ("right", "tributaries"),
    [([TRUNK], []), ([TRUNK, EXTERNAL], [tube((55, 5, 5, 4), (53, -14, 40, 4))])],
    ids=["right without a fork", "vein with a fork"],
)
def test_a_wide_vein_does_not_displace_either_carotid(right, tributaries):
    report = measure_carotid(*draw([*LEFT, VEIN, *tributaries, *mirrored(right)], COARSE))
    assert report.left.stenosis_nascet_percent == pytest.approx(60, abs=5)
    assert report.right.profile.position_lps_mm[0][0] < 0


@pytest.mark.parametrize(("x_range", "x"), [((8, 46), 0), ((8, 46), -8), ((-13, 67), 0)])
def test_two_branches_in_a_crop_above_one_bifurcation_are_no_pair(x_range, x):
    branches = [tube((at, y, -25, mm), (at, y, 50, mm)) for at, y, mm in ((33, 4, 5), (21, -3, 4))]
    box = ((x_range[0], -15, -25), (x_range[1], 15, 50))
    report = measure_carotid(*shifted(draw(branches, COARSE, box), x))
    assert sides_of(report) in (["left"], ["unknown_side"])
