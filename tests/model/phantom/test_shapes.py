import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from model.phantom.curves import Curve, sections, spline
from model.phantom.grid import Grid, Noise
from model.phantom.solids import ellipsoid, tube

GRID = Grid(np.arange(-15, 15, 0.3), np.arange(-15, 15, 0.4), np.arange(-15, 15, 0.5))
POINTS = np.stack(np.meshgrid(GRID.z, GRID.y, GRID.x, indexing="ij")[::-1], -1).reshape(-1, 3)


def inside(solid):
    flags = np.zeros(GRID.shape, bool)
    flags[solid.box] = solid.distance_mm < 0
    return flags.ravel()


@pytest.mark.parametrize("seed", range(5))
def test_a_tube_holds_the_points_near_its_axis(seed):
    rng = np.random.default_rng(seed)
    knots = np.outer([-50, -10, 0, 10, 50], rng.uniform(0.5, 1, 3)) + rng.normal(0, 2, (5, 3))
    curve, line = Curve.through(knots), spline(knots, 0.5)
    distance = KDTree(curve.points).query(POINTS, distance_upper_bound=4)[0]
    sectioned = np.zeros(len(POINTS), bool)
    sectioned[sections(curve, np.full(len(curve.points), 3.0), GRID).flat_index] = True
    for flags in (sectioned, inside(tube(GRID, line, np.full(len(line), 3.0), 1))):
        assert flags.sum() > 10_000
        assert flags[distance < 2.98].all()
        assert not flags[distance > 3.02].any()


@pytest.mark.parametrize("seed", range(3))
def test_an_ellipsoid_holds_the_points_of_its_equation(seed):
    rng = np.random.default_rng(seed)
    centre, radii = rng.normal(0, 5, 3), rng.uniform(2, 12, 3)
    axes = Rotation.random(rng=rng).as_matrix()
    level = np.linalg.norm((POINTS - centre) @ axes / radii, axis=1)
    flags = inside(ellipsoid(GRID, centre, radii, axes, 1))
    assert flags[level < 0.999].all()
    assert not flags[level > 1.001].any()


def test_noise_is_the_same_on_a_grid_as_at_its_points():
    noise = Noise(np.random.default_rng(0), (1, 1.5, 2))
    values = noise.on(GRID).ravel()
    np.testing.assert_allclose(values[::97], noise.at(POINTS[::97]), atol=1e-4)
    assert values.std() == pytest.approx(1, abs=0.08)
