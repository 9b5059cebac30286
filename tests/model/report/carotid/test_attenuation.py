"""Calcium and fat, in scans that are blurred and noisy as a scanner leaves them."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from model.report.carotid.measure import measure_carotid
from model.scans.volume import Volume
from tests.model.report.carotid.shapes import draw, left_carotid

TRUNK, EXTERNAL = left_carotid()
FINE_MM = 0.2
LUMEN, SOFT, OUTSIDE = 350, 50, 40  # which stand for the tissues until a scan is made
CENTRE = TRUNK.points[TRUNK.at_height(-12)]


@pytest.fixture(scope="module")
def fine():
    """A thick plaque on the CCA, with each voxel's offset from its middle."""
    tubes = [TRUNK.sleeve(-22, -2, 4, hu=SOFT), TRUNK, EXTERNAL]
    mask, tissues = draw(tubes, [FINE_MM] * 3, ((10, -13, -30), (37, 14, 39)))
    index = np.ogrid[tuple(map(slice, mask.voxels.shape))][::-1]
    offsets = [i * FINE_MM + mask.affine[axis, 3] - CENTRE[axis] for axis, i in enumerate(index)]
    return mask, tissues.voxels, offsets


def scanned(fine, lumen_hu, calcium=False, calcium_hu=1100, blur_mm=1.0, outside_hu=OUTSIDE):
    """On voxels of 0.4 × 0.4 × 0.6 mm. `blur_mm` is the full width at half maximum."""
    mask, tissues, _ = fine
    hu = np.select(
        [tissues == LUMEN, calcium & (tissues == SOFT), tissues == SOFT],
        [lumen_hu, calcium_hu, SOFT],
        outside_hu,
    )
    kept, affine = np.s_[::3, ::2, ::2], mask.affine @ np.diag([2, 2, 3, 1])
    hu = gaussian_filter(hu.astype(np.float32), blur_mm / 2.355 / FINE_MM, truncate=3)[kept]
    hu += np.random.default_rng(0).normal(0, 20, hu.shape)
    return measure_carotid(Volume(mask.voxels[kept], affine), Volume(hu, affine)).unknown_side


@pytest.mark.parametrize(("lumen_hu", "blur_mm"), [(250, 1), (700, 1), (900, 1), (700, 2.355)])
def test_contrast_that_blurs_into_soft_plaque_is_not_calcium(fine, lumen_hu, blur_mm):
    side = scanned(fine, lumen_hu, blur_mm=blur_mm)
    assert side.calcified_volume_ml < 0.001
    assert side.max_calcium_arc_deg == 0


@pytest.mark.parametrize(
    ("lumen_hu", "calcium_hu", "off_wall_mm"),
    [(250, 1100, 2), (700, 1100, 2), (700, 1100, 1.5), (500, 350, 2)],
)
def test_a_nodule_keeps_its_volume_whatever_the_lumen(fine, lumen_hu, calcium_hu, off_wall_mm):
    x, y, z = fine[2]
    nodule = (x - 3.5 - off_wall_mm) ** 2 + y**2 + z**2 < 1.5**2
    side = scanned(fine, lumen_hu, nodule, calcium_hu)
    assert 1000 * side.calcified_volume_ml == pytest.approx(4 / 3 * np.pi * 1.5**3, rel=0.25)


@pytest.mark.parametrize("arcs", [[(20, 80)], [(0, 40), (120, 300)], [(0, 361)]])
def test_the_calciums_arc_is_that_of_its_widest_sheet(fine, arcs):
    x, y, z = fine[2]
    angle = np.degrees(np.arctan2(y, x)) % 360
    sheets = np.any([(angle >= start) & (angle < stop) for start, stop in arcs], axis=0)
    side = scanned(fine, 400, sheets & (abs(np.hypot(x, y) - 5.5) < 1) & (abs(z) < 4))
    assert side.max_calcium_arc_deg == pytest.approx(np.ptp(arcs, axis=1).max(), abs=10)


def test_perivascular_fat_leaves_out_muscle_and_the_fat_further_away(fine):
    x, y, _ = fine[2]
    outside_hu = np.select([np.hypot(x, y) > 13.2, x > 0], [-120, -70], 55)
    assert scanned(fine, 400, outside_hu=outside_hu).perivascular_fat_hu == pytest.approx(
        -70, abs=3
    )
    assert "too little fat" in scanned(fine, 400).null_reasons["perivascular_fat_hu"]
