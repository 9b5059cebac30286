"""What cannot be measured is null, with its reason."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from model.report.carotid.measure import measure_carotid, split_sides
from model.report.carotid.schema import CarotidReport
from model.scans.volume import Volume
from tests.model.report.carotid.shapes import (
    arch_to_siphon,
    draw,
    left_carotid,
    mirrored,
    moved,
    tube,
)

TRUNK, EXTERNAL = left_carotid()
RIGHT = mirrored([TRUNK, EXTERNAL])
TWIG = tube((22, -4, 12, 2.5), (18, -14, 18, 2.5), (14, -24, 30, 2.5))


def measured(mask, scan):
    """The report, once it is known to survive JSON and to explain every null and nothing else."""
    report = measure_carotid(mask, scan)
    assert CarotidReport.model_validate_json(report.model_dump_json()) == report
    assert set(report.null_reasons) == {n for n in ("left", "right") if not getattr(report, n)}
    for side in filter(None, (report.left, report.right, report.unknown_side)):
        assert set(side.null_reasons) == {name for name, value in side if value is None}
        assert all(side.null_reasons.values())
    return report


@pytest.mark.parametrize(
    ("left", "reason"),
    [
        ([TRUNK.part(high=25), TRUNK.part(low=26.2), EXTERNAL], "broken"),
        ([TRUNK.part(high=-20), TRUNK.part(low=-10), EXTERNAL], "broken"),
        ([TRUNK.sleeve(5, 25, 0.5), TRUNK.narrowed(14, 0, length=24), EXTERNAL], "broken"),
        ([TRUNK.part(high=16), EXTERNAL], "ends in the neck"),
        ([TRUNK.part(high=3), EXTERNAL], "may be the external"),
        ([TRUNK.part(high=3), EXTERNAL, TWIG], "may be the external"),
    ],
)
def test_an_interrupted_carotid_has_volumes_but_no_diameter(left, reason):
    mask, scan = draw([*left, *RIGHT])
    report = measured(mask, scan)
    assert reason in report.left.null_reasons["min_lumen_diameter_mm"]
    assert report.left.stenosis_nascet_percent is None
    on_the_left = mask.voxels[..., mask.voxels.shape[2] // 2 :] == 1
    assert report.left.lumen_volume_ml == pytest.approx(on_the_left.sum() * mask.voxel_ml, rel=0.01)
    assert report.right.stenosis_nascet_percent <= 5


@pytest.mark.parametrize("opposite", [RIGHT, []], ids=["both sides", "one side"])
def test_a_collapsed_internal_carotid_gets_no_percentage(opposite):
    collapsed = left_carotid(ica=2.2)[0].narrowed(14, 1.1)
    report = measured(*draw([collapsed, EXTERNAL, *opposite]))
    side = report.left if opposite else report.unknown_side
    assert side.possible_near_occlusion
    for method in ("nascet", "ecst", "area"):
        assert "near-occlusion" in side.null_reasons[f"stenosis_{method}_percent"]
    assert side.min_lumen_diameter_mm == pytest.approx(1.1, abs=0.3)
    assert report.warnings[-1].startswith("Possible near-occlusion of the ")


def test_a_small_internal_carotid_without_a_stenosis_has_not_collapsed():
    left = measured(*draw([left_carotid(ica=3.3)[0], left_carotid(eca=3)[1], *RIGHT])).left
    assert (left.possible_near_occlusion, left.stenosis_grade) == (False, "none")


def test_a_scan_that_ends_at_the_bulb_has_no_reference():
    tubes = [TRUNK.narrowed(12, 2), EXTERNAL, *RIGHT]
    left = measured(*draw(tubes, box=((-40, -20, -30), (40, 20, 24)))).left
    assert left.min_lumen_diameter_mm == pytest.approx(2, abs=0.3)
    assert "parallel walls" in left.null_reasons["stenosis_nascet_percent"]
    assert "parallel walls" in left.null_reasons["possible_near_occlusion"]


def test_without_a_bifurcation_the_siphon_still_sets_no_minimum():
    (left, _), (right, _), _ = arch_to_siphon()
    report = measured(*draw([left.narrowed(14, 2.5), right]))
    assert report.left.min_lumen_diameter_mm == pytest.approx(2.5, abs=0.3)
    assert report.right.min_lumen_diameter_mm is None


def test_twin_branches_are_not_named_by_chance():
    branches = [tube((0, 0, 0, 4.5), (x, 0, 50, 4.5)) for x in (-15, 15)]
    report = measured(*draw([tube((0, 0, -40, 7), (0, 0, 1, 7)), *branches]))
    assert "cannot be told" in report.unknown_side.null_reasons["stenosis_nascet_percent"]


def test_attenuation_needs_hounsfield_units():
    mask, scan = draw([TRUNK.sleeve(6, 22, 1.5), TRUNK, EXTERNAL, *RIGHT])
    left = measured(mask, Volume(scan.voxels / 1000, scan.affine)).left
    assert "Hounsfield" in left.null_reasons["low_attenuation_volume_ml"]
    assert left.plaques[0].calcified_volume_ml is None


def test_thick_slices_are_warned_of():
    assert "3.0 mm" in measured(*draw([TRUNK, EXTERNAL, *RIGHT], (0.5, 0.5, 3))).warnings[-1]


def noise(seed, shape, smoothing, share):
    rng = np.random.default_rng(seed)
    field = gaussian_filter(rng.normal(size=shape), smoothing)
    labels = (field > np.quantile(field, 1 - share)) * (1 + (rng.random(shape) < 0.02))
    return labels.astype(np.uint8)


@pytest.mark.parametrize(
    "labels",
    [
        np.zeros((20, 20, 20), np.uint8),
        np.ones((8, 8, 8), np.uint8),
        np.ones((1, 1, 1), np.uint8),
        np.pad(np.ones((1, 1, 1), np.uint8), 5),
        np.pad(np.full((9, 9, 9), 2, np.uint8), 9),
        noise(0, (64, 64, 64), 0, 0.5),
        noise(0, (64, 64, 64), 3, 0.5),
        noise(0, (96, 96, 96), 0, 0.1),
    ],
    ids=["empty", "full", "tiny", "one voxel", "plaque alone", "noise", "blobs", "dust"],
)
def test_a_mask_without_vessels_has_no_sides(labels):
    mask = Volume(labels, np.diag([0.7, 0.7, 0.7, 1]))
    report = measured(mask, mask)
    assert report.left is report.right is report.unknown_side is None
    total = report.other_lumen_volume_ml + report.other_plaque_volume_ml
    assert total == pytest.approx(np.count_nonzero(labels) * mask.voxel_ml, abs=1e-3)
    assert list(split_sides(mask, mask)) == ["other"]


@pytest.mark.parametrize("seed", range(30))
def test_any_mask_gives_a_sound_report(seed):
    rng = np.random.default_rng(seed)
    labels = noise(seed, rng.integers(1, 70, 3), rng.uniform(0.5, 5, 3), rng.uniform(0.01, 0.24))
    mask = Volume(labels, np.diag([*rng.uniform(0.3, 2, 3), 1]))
    report = measured(mask, mask)
    sides = filter(None, (report.left, report.right, report.unknown_side))
    total = report.other_lumen_volume_ml + sum(side.lumen_volume_ml for side in sides)
    assert total == pytest.approx((labels == 1).sum() * mask.voxel_ml, abs=1e-3)


def test_a_web_is_withheld_but_a_short_stenosis_is_graded():
    trunk, external = left_carotid()
    web, short = (
        measure_carotid(*draw(moved([trunk.narrowed(13, 2, mm), external], (12, 8, 0))))
        for mm in (3, 7)
    )
    assert "web" in web.unknown_side.null_reasons["stenosis_nascet_percent"]
    assert web.unknown_side.min_lumen_diameter_mm is None
    assert short.unknown_side.stenosis_nascet_percent == pytest.approx(60, abs=3)
