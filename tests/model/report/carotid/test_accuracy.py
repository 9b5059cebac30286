"""Diameters, stenosis and plaque against the geometry that the masks were drawn from."""

from dataclasses import replace

import numpy as np
import pytest

from model.phantom.make import make_phantom
from model.report.carotid.measure import measure_carotid
from tests.model.report.carotid.shapes import Tube, draw, left_carotid, mirrored, moved, tube
from tests.model.report.carotid.sweep import analytic

TRUNK, EXTERNAL = left_carotid()
RIGHT = mirrored([TRUNK, EXTERNAL])


@pytest.mark.parametrize("percent", [30, 50, 65, 80])
@pytest.mark.parametrize(
    ("spacing", "tilt"),
    [
        ((0.5, 0.5, 0.5), (0, 0, 0)),
        ((0.4, 0.4, 1.0), (25, 0, 0)),
        ((0.6, 0.45, 0.8), (-20, 20, 15)),
    ],
)
def test_an_eccentric_stenosis_is_measured_below_voxel_size(percent, spacing, tilt):
    narrowest = 5 * (1 - percent / 100)
    stenosed = TRUNK.narrowed(16, narrowest, length=16, shift=(0.3 * (5 - narrowest), 0, 0))
    tubes = moved([stenosed, EXTERNAL, *RIGHT], tilt)
    report = measure_carotid(*draw(tubes, spacing))
    assert report.left.min_lumen_diameter_mm == pytest.approx(narrowest, abs=0.3)
    assert report.left.stenosis_nascet_percent == pytest.approx(percent, abs=5)
    assert report.left.reference_diameter_mm == pytest.approx(5, abs=0.15)
    throat = tubes[0].points[stenosed.diameters.argmin()]
    assert np.linalg.norm(report.left.min_lumen_position_lps_mm - throat) < 2
    assert report.right.stenosis_nascet_percent <= 5
    assert report.right.stenosis_grade == "none"


@pytest.mark.parametrize("seed", range(8))
def test_a_curved_tube_has_a_minimum_but_no_stenosis(seed):
    rng = np.random.default_rng(seed)
    narrowest = rng.uniform(1.2, 4)
    curved = tube(*((25 + rng.normal(0, 3), rng.normal(0, 3), z, 5) for z in (-30, -10, 10, 30)))
    tubes = moved(
        [curved.narrowed(0, narrowest), *mirrored([curved])], (rng.uniform(-50, 50), 0, 0)
    )
    report = measure_carotid(*draw(tubes, rng.uniform((0.35, 0.35, 0.5), (0.6, 0.6, 1))))
    assert report.left.min_lumen_diameter_mm == pytest.approx(narrowest, abs=0.3)
    assert report.right.min_lumen_diameter_mm == pytest.approx(5, abs=0.3)
    assert report.left.stenosis_nascet_percent is None
    assert "bifurcation" in report.left.null_reasons["stenosis_nascet_percent"]


@pytest.mark.parametrize("diameter", [3, 9.5])
def test_a_uniform_tube_that_leaves_the_scan_obliquely_keeps_its_diameter(diameter):
    curved = tube(*((x, y, z, diameter) for x, y, z in ((22, 0, -40), (28, 4, 0), (23, -3, 40))))
    tubes = moved([curved, *mirrored([curved])], (40, 10, 0))
    report = measure_carotid(*draw(tubes, box=((-45, -35, -18), (45, 35, 18))))
    for side in (report.left, report.right):
        assert side.min_lumen_diameter_mm == pytest.approx(diameter, abs=0.3)


def test_the_profile_follows_the_vessel():
    stenosed = TRUNK.narrowed(14, 2)
    left = measure_carotid(*draw([stenosed, EXTERNAL, *RIGHT])).left
    profile = left.profile
    points, distance = np.array(profile.position_lps_mm), np.array(profile.distance_mm)
    diameter = np.array(profile.diameter_mm, float)
    apart = np.linalg.norm(points[:, None] - stenosed.points, axis=2)
    clear = np.isfinite(diameter) & (abs(distance) > 8)
    assert clear.sum() > 150
    assert apart.min(axis=1)[clear].max() < 0.5
    assert diameter[clear] == pytest.approx(
        stenosed.diameters[apart.argmin(axis=1)][clear], abs=0.3
    )
    assert np.linalg.norm(np.subtract(left.bifurcation_lps_mm, (24, 1, 0))) < 5
    assert np.array(profile.area_mm2, float)[clear] == pytest.approx(
        np.pi * stenosed.diameters[apart.argmin(axis=1)][clear] ** 2 / 4, rel=0.12
    )


def test_a_stenosis_of_the_distal_common_carotid_counts():
    left = measure_carotid(*draw([TRUNK.narrowed(-15, 2.5), EXTERNAL, *RIGHT])).left
    assert left.stenosis_nascet_percent == pytest.approx(50, abs=5)
    assert left.min_lumen_distance_mm < -10


def test_the_reference_lies_beyond_a_long_stenosis_with_parallel_walls():
    z = TRUNK.points[:, 2]
    long = replace(
        TRUNK, diameters=TRUNK.diameters * np.interp(z, (14, 19, 36, 41), (1, 0.4, 0.4, 1))
    )
    left = measure_carotid(*draw([long, EXTERNAL, *RIGHT])).left
    assert left.reference_diameter_mm == pytest.approx(5, abs=0.15)
    assert left.stenosis_nascet_percent == pytest.approx(60, abs=5)


def test_volumes_near_the_bifurcation_do_not_depend_on_the_scan_length():
    tubes = [TRUNK.sleeve(-40, 15, 1.5), TRUNK, EXTERNAL, *RIGHT]
    long, short, cut = (
        measure_carotid(*draw(tubes, box=((-35, -15, low), (35, 15, high)))).left
        for low, high in ((-42, 70), (-28, 35), (-14, 35))
    )
    assert short.lumen_volume_ml < 0.7 * long.lumen_volume_ml
    for name in ("lumen_volume_near_bifurcation_ml", "plaque_volume_near_bifurcation_ml"):
        assert getattr(short, name) == pytest.approx(getattr(long, name), rel=0.03)
        assert getattr(cut, name) is None


def test_each_plaque_has_its_size_and_attenuation():
    soft, hard = TRUNK.sleeve(-35, -15, 2.5, hu=30), TRUNK.sleeve(25, 35, 1.5, hu=700)
    tubes = moved([soft, hard, TRUNK, EXTERNAL, *RIGHT], (20, 10, 0))
    report = measure_carotid(*draw(tubes, (0.4, 0.4, 0.5)))
    first, second = report.left.plaques
    for plaque, sleeve, thickness in ((first, soft, 2.5), (second, hard, 1.5)):
        lumen = Tube(sleeve.points, sleeve.diameters - 2 * thickness)
        assert plaque.volume_ml == pytest.approx(sleeve.volume_ml - lumen.volume_ml, rel=0.04)
        assert plaque.length_mm == pytest.approx(sleeve.along[-1], abs=1)
        assert plaque.max_thickness_mm == pytest.approx(thickness, abs=0.35)
    # The layer of voxels against the lumen is left out.
    assert 0.8 < first.low_attenuation_volume_ml / first.volume_ml < 0.95
    assert second.calcified_volume_ml == second.volume_ml
    assert first.calcified_volume_ml == second.low_attenuation_volume_ml == 0
    assert report.left.calcified_volume_ml == second.calcified_volume_ml
    assert (report.right.plaques, report.right.plaque_volume_ml) == ([], 0)


# 0 has a near-occlusion, 6006 a kink that touches itself, and 6022 an occlusion with a stump.
@pytest.mark.parametrize("seed", [0, 1, 6, 51, 6006, 6022])
def test_phantoms_measure_as_their_own_truth_says(seed):
    phantom = make_phantom(seed)
    report = measure_carotid(phantom.labels, phantom.scan)
    for side, truth in ((report.left, phantom.truth.left), (report.right, phantom.truth.right)):
        assert side.lumen_volume_ml == pytest.approx(truth.lumen_volume_ml, rel=0.02)
        assert side.plaque_volume_ml == pytest.approx(truth.plaque_volume_ml, abs=0.02)
        assert side.stenosis_nascet_percent == pytest.approx(truth.stenosis_nascet_percent, abs=5)
        if truth.stenosis_nascet_percent is not None:
            assert side.min_lumen_diameter_mm == pytest.approx(truth.min_lumen_diameter_mm, abs=0.3)


@pytest.mark.parametrize("seed", [5024, 5038])
def test_a_short_slit_with_steep_shoulders_and_no_plaque_is_graded(seed):
    for side, _, percent in analytic(seed):
        assert side.stenosis_nascet_percent == pytest.approx(percent, abs=5)
