import numpy as np
import pytest
from scipy.spatial import KDTree

from model.train.phantom.geometry import Curve, Grid, draw_column, tube

GRID = Grid(np.arange(-15, 15, 0.3), np.arange(-15, 15, 0.4), np.arange(-15, 15, 0.5))


@pytest.mark.parametrize("seed", range(5))
def test_a_tube_holds_the_points_near_its_axis(seed):
    rng = np.random.default_rng(seed)
    knots = np.outer([-30, -10, 10, 30], rng.uniform(0.5, 1, 3)) + rng.normal(0, 2, (4, 3))
    curve = Curve.through(knots)
    z, y, x = np.meshgrid(GRID.z, GRID.y, GRID.x, indexing="ij")
    points = np.column_stack([x.ravel(), y.ravel(), z.ravel()])
    distance = KDTree(curve.points).query(points, distance_upper_bound=4)[0]
    inside = np.zeros(len(points), bool)
    inside[tube(curve, 3, GRID)] = True
    assert inside.sum() > 10_000
    assert inside[distance < 2.98].all()
    assert not inside[distance > 3.02].any()


def test_a_column_holds_the_points_inside_each_slices_ellipse():
    image = np.zeros(GRID.shape, np.int16)
    draw_column(image, GRID, np.outer(GRID.z, (0.31, -0.17)) + 0.013, (8, 5), 1)
    z, y, x = np.ix_(GRID.z, GRID.y, GRID.x)
    expected = np.hypot((x - 0.31 * z - 0.013) / 8, (y + 0.17 * z - 0.013) / 5) < 1
    np.testing.assert_array_equal(image, expected)
