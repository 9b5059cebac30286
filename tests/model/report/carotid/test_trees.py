"""Whole vessel trees, varied at random, are graded rightly or not at all."""

import pytest

from model.report.carotid.measure import measure_carotid
from tests.model.report.carotid.shapes import arch_to_siphon, draw, left_carotid, mirrored, tube
from tests.model.report.carotid.trees import random_tree, verdict


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(1, id="thin arch and a false branch"),
        pytest.param(3, id="false branch far below the bifurcation"),
        pytest.param(11, id="vein against the bulb"),
        pytest.param(21, id="vein along a kinked internal"),
        pytest.param(4, id="occlusion beside a vein"),
        pytest.param(131, id="narrow fork with ragged walls"),
        pytest.param(1048, id="stenosed common carotid above a false branch"),
        pytest.param(6020, id="occlusion above a false branch"),
    ],
)
def test_a_tree_gets_its_true_stenoses(seed):
    mask, scan, truths = random_tree(seed)
    report = measure_carotid(mask, scan)
    for name, truth in truths.items():
        assert verdict(getattr(report, name), truth) == ("right" if truth.gradable else "declined")


def test_a_thin_arch_does_not_make_the_brachiocephalic_fork_the_bifurcation():
    left, (right, external), others = arch_to_siphon()
    arch, trunk, *subclavians = others[:4]
    thin = [each.scaled(7.2) for each in (arch, trunk)] + [each.scaled(2.6) for each in subclavians]
    tubes = [*left, right.narrowed(16, 1.5), external, *thin, *others[4:]]
    side = measure_carotid(*draw(tubes, (0.6, 0.6, 0.7))).right
    assert side.stenosis_nascet_percent == pytest.approx(70, abs=4)
    assert abs(side.bifurcation_lps_mm[2]) < 6


def test_a_vein_that_opens_into_the_common_carotid_is_no_branch_of_it():
    trunk, external = left_carotid()
    vein = tube((22.3, 0, -38, 5), (33, 3, -18, 8), (39, 6, 10, 8), (40, 10, 60, 8))
    right = mirrored([trunk, external])
    left = measure_carotid(*draw([vein, trunk.narrowed(16, 2), external, *right])).left
    assert left.stenosis_nascet_percent == pytest.approx(60, abs=3)
    assert abs(left.bifurcation_lps_mm[2]) < 6
    assert left.lumen_volume_ml < trunk.volume_ml + external.volume_ml


@pytest.mark.parametrize("vein_mm", [6.2, 9])
def test_a_vein_that_continues_the_internal_is_not_its_reference(vein_mm):
    trunk, external = left_carotid(ica=4.5)
    vein = tube((27, 9, 42, vein_mm), (27, 9, 70, vein_mm))
    plaque, narrowed = trunk.sleeve(-8, 17, 0.6), trunk.narrowed(12, 3, length=10).part(high=45)
    left = measure_carotid(*draw([plaque, narrowed, vein, external])).unknown_side
    assert left.reference_diameter_mm == pytest.approx(4.5, abs=0.15)
    assert left.stenosis_nascet_percent == pytest.approx(33, abs=3)
    assert "another vessel" in left.null_reasons["ica_tortuosity"]


def test_a_stenosed_common_carotid_above_a_false_branch_is_not_graded_against_itself():
    trunk, external = left_carotid()
    common = tube((22, 0, -85, 7), (22, 0, -44, 7))
    false = tube((22, 0, -42, 3.5), (32, -10, -28, 3.5), (38, -16, -14, 3.5))
    tubes = [common, trunk.sleeve(-32, -18, 0.3), trunk.narrowed(-25, 2.5), external, false]
    side = measure_carotid(*draw(tubes)).unknown_side
    assert side.stenosis_nascet_percent == pytest.approx(50, abs=3)


@pytest.mark.parametrize("x", [32.9, 34], ids=["fused along it", "joined at one place"])
def test_a_vein_that_opens_into_the_internal_is_not_the_common_carotid(x):
    lower = left_carotid()[0].part(-30, 20).narrowed(10, 2)
    upper = tube((27, 8, 19, 5), (27, 9, 40, 5), (27, 9, 100, 5))
    veins = [
        tube((x + 8, 9, -20, 7), (x + 2, 9, 15, 7), (x, 9, 33, 7), (x, 9, 48, 7)),
        tube((x, 9, 48, 3.2), (x + 6, 4, 63, 3.2), (x + 9, 0, 83, 3.2)),
        tube((x, 9, 48, 4.5), (27, 9, 54, 4.5)),
        tube((x + 1, 9, 29, 6.5), (x + 16, 14, 9, 6.5)),
    ]
    side = measure_carotid(*draw([lower, upper, *veins])).unknown_side
    assert "no one fork" in side.null_reasons["stenosis_nascet_percent"]
    assert side.bifurcation_lps_mm is None
