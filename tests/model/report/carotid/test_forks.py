"""Plain Y-shaped carotids, which show few of the signs that real ones do."""

import pytest

from model.report.carotid.measure import measure_carotid
from tests.model.report.carotid.shapes import draw, tube


def straight_fork(internal, external, stenosed=True):
    """A left carotid whose branches run straight to (x, y, z, diameter) from x = 25."""
    ica, eca = (tube((25, 0, 0, end[3]), end) for end in (internal, external))
    ica = ica.narrowed(20, 2) if stenosed else ica
    return measure_carotid(*draw([tube((25, 0, -25, 7), (25, 0, 2, 7)), ica, eca]))


def test_a_wider_neighbour_does_not_pinch_the_internal_at_the_fork():
    left = straight_fork((25, 13, 50, 4), (25, -13, 50, 5), stenosed=False).left
    assert left.min_lumen_diameter_mm == pytest.approx(4, abs=0.3)
