"""The values that carotid studies report, against shapes whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from model.report.carotid.measure import measure_carotid
from model.scans.volume import Volume
from tests.model.report.carotid.shapes import Tube, draw, left_carotid, moved, tube

TRUNK, EXTERNAL = left_carotid()
TILT = (14, -9, 20)


def measured(*tubes, spacing=(0.5, 0.5, 0.6), tilt=TILT):
    return measure_carotid(*draw(moved(tubes, tilt), spacing)).unknown_side


@pytest.mark.parametrize("turn", [0, 0.8, 1.6])
def test_a_slit_is_graded_by_its_narrowest_diameter(turn):
    slit = TRUNK.narrowed(26, 1.5, length=18, width=4.6, turn=turn)
    side = measured(slit, EXTERNAL)
    assert side.stenosis_nascet_percent == pytest.approx(70, abs=3)
    assert side.min_lumen_equivalent_diameter_mm == pytest.approx(np.sqrt(1.5 * 4.6), abs=0.15)
    assert side.stenosis_area_percent == pytest.approx(100 * (1 - 1.5 * 4.6 / 25), abs=3)
    (placed,) = moved([slit], TILT)
    across = np.subtract(*side.min_lumen_calipers_lps_mm)
    assert np.linalg.norm(across) == pytest.approx(side.min_lumen_diameter_mm, abs=0.03)
    assert abs(across @ placed.stretch[slit.at_height(26)]) < 0.25 * 1.5 * 3.1
    assert np.linalg.norm(np.subtract(*side.reference_calipers_lps_mm)) == pytest.approx(5, abs=0.1)


def test_a_crescent_is_measured_across_its_thickness():
    stretch = TRUNK.part(24, 38)
    plaque = Tube(
        stretch.points + np.array([1.8, 0, 0]), np.full(len(stretch.points), 4.6), label=2
    )
    side = measured(TRUNK, EXTERNAL, plaque, spacing=(0.35, 0.35, 0.5))
    assert side.min_lumen_diameter_mm == pytest.approx(2.5 + 1.8 - 2.3, abs=0.3)


def test_an_ulcer_does_not_narrow_the_lumen():
    narrowed = TRUNK.narrowed(28, 3, length=30)
    at = narrowed.points[narrowed.at_height(28)]
    ulcer = tube((*at, 1.6), (*(at + np.array([3, 0, 0])), 2.2))
    assert measured(narrowed, EXTERNAL, ulcer).min_lumen_diameter_mm == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("width", [None, 4])
def test_a_finer_grid_gives_the_same_stenosis(width):
    tubes = moved([TRUNK.narrowed(18, 1.9, length=16, width=width), EXTERNAL], TILT)
    mask, scan = draw(tubes, (0.6, 0.6, 0.7))
    halved = mask.affine @ np.array([[2, 0, 0, -1], [0, 2, 0, -1], [0, 0, 2, -1], [0, 0, 0, 4]]) / 4
    resampled = (Volume(np.kron(v.voxels, np.ones((2, 2, 2), "u1")), halved) for v in (mask, scan))
    coarse, *finer = (
        measure_carotid(*volumes).unknown_side.stenosis_nascet_percent
        for volumes in ((mask, scan), resampled, draw(tubes, (0.3, 0.3, 0.35)))
    )
    assert finer == pytest.approx([coarse] * 2, abs=2)


def test_the_lesions_values_follow_its_lumen_and_its_outer_wall():
    lumen, wall = TRUNK.narrowed(32, 2, length=16), TRUNK.sleeve(24, 40, 0.75)
    side = measured(wall, lumen, EXTERNAL)
    assert side.stenosis_nascet_percent == pytest.approx(60, abs=3)
    assert side.stenosis_area_percent == pytest.approx(100 * (1 - (2 / 5) ** 2), abs=2)
    assert side.stenosis_ecst_percent == pytest.approx(100 * (1 - 2 / 6.5), abs=2)
    assert side.remodelling_index == pytest.approx((6.5 / 5) ** 2, rel=0.04)
    assert side.lesion_length_mm == pytest.approx(wall.along[-1], abs=1)
    assert side.max_plaque_burden_percent == pytest.approx(100 * (1 - (2 / 6.5) ** 2), abs=2)
    share = 1 - lumen.part(24, 40).volume_ml / wall.volume_ml
    assert side.lesion_plaque_burden_percent == pytest.approx(100 * share, abs=2)


def test_a_plaque_that_narrows_nothing_has_an_ecst_stenosis_and_is_mild():
    side = measured(TRUNK.sleeve(-32, -16, 1.5), TRUNK, EXTERNAL)
    assert side.stenosis_nascet_percent <= 3
    assert side.stenosis_grade == "mild"
    assert side.stenosis_ecst_percent == pytest.approx(100 * (1 - 7 / 10), abs=3)


def test_a_narrowing_without_plaque_has_a_length_but_no_outer_wall():
    side = measured(TRUNK.narrowed(32, 2, length=16), EXTERNAL)
    # It is under 85 % of the reference over two thirds of its length.
    assert side.lesion_length_mm == pytest.approx(16 * 2 / 3, abs=1)
    assert "outer wall" in side.null_reasons["stenosis_ecst_percent"]


def test_plaque_is_reported_by_its_segment():
    hosts = {"cca": (TRUNK, -35, -20), "ica": (TRUNK, 25, 35), "eca": (EXTERNAL, 16, 28)}
    sleeves = {name: host.sleeve(*ends, 1.5) for name, (host, *ends) in hosts.items()}
    side = measured(*sleeves.values(), TRUNK, EXTERNAL)
    for name, (host, *ends) in hosts.items():
        volume_ml = sleeves[name].volume_ml - host.part(*ends).volume_ml
        assert getattr(side, f"{name}_plaque_volume_ml") == pytest.approx(volume_ml, rel=0.05)
    assert sorted(plaque.segment for plaque in side.plaques) == sorted(hosts)


def test_plaque_on_the_external_alone_leaves_the_internal_healthy():
    side = measured(EXTERNAL.sleeve(8, 22, 1), TRUNK, EXTERNAL.narrowed(15, 1.6))
    assert side.eca_plaque_volume_ml == pytest.approx(side.plaque_volume_ml, rel=0.02)
    assert (side.stenosis_grade, side.lesion_length_mm, side.stenosis_ecst_percent) == (
        "none",
        0,
        0,
    )
    assert side.max_plaque_thickness_mm == side.max_plaque_burden_percent == 0


@pytest.mark.parametrize("degrees", [(12, 18), (30, 25), (45, 40)])
def test_the_bifurcations_angle_is_that_between_its_branches(degrees):
    turns = Rotation.from_euler("x", [[-degrees[0]], [degrees[1]]], degrees=True)
    internal, external = turns.apply([(0, 0, 70), (0, 0, 35)])
    common = tube((0, 0, -40, 7), (0, 0, 1, 7))
    branches = tube((0, 0, 0, 5), (*internal, 5)), tube((0, 0, 0, 4), (*external, 4))
    side = measured(common, *branches)
    assert side.bifurcation_angle_deg == pytest.approx(sum(degrees), abs=4)
    assert side.ica_tortuosity < 0.01


@pytest.mark.parametrize("sway_mm", [3, 8])
def test_tortuosity_is_the_extra_length_of_a_winding_internal(sway_mm):
    z = TRUNK.points[:, 2]
    sway = sway_mm * np.sin((z - 18) / 32 * 2 * np.pi) * np.sin((z - 18).clip(0, 32) / 32 * np.pi)
    winding = replace(TRUNK, points=TRUNK.points + sway[:, None] * (1, 0, 0))
    side = measured(winding, EXTERNAL)
    points = winding.points[winding.at_height(2) :]
    end = np.argmax(np.linalg.norm(points - points[0], axis=1) >= 50)
    length = np.linalg.norm(np.diff(points[: end + 1], axis=0), axis=1).sum()
    assert side.ica_tortuosity == pytest.approx(length / 50 - 1, abs=0.03)
    assert side.stenosis_grade == "none"
