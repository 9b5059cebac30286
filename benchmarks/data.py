"""Seeded inputs of clinical size."""

import numpy as np

from model.scans.volume import Volume


def large_ct(shape_zyx: tuple[int, int, int] = (600, 512, 512)) -> Volume:
    """A neck in air, in int16 HU: fat, muscle, a spine, an airway and two arteries, with noise.

    The noise makes it compress about as a real CT does.
    """
    rng = np.random.default_rng(0)
    depth, rows, columns = shape_zyx
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    section = np.full((rows, columns), -1000, np.int16)
    for centre_x, centre_y, radius, hu in [
        (0, 0, 0.72, -90),
        (0, 0, 0.62, 50),
        (0, 0.25, 0.16, 700),
        (0, -0.3, 0.08, -950),
        (-0.28, -0.1, 0.03, 380),
        (0.28, -0.1, 0.03, 380),
    ]:
        section[np.hypot(x - centre_x, y - centre_y) < radius] = hu
    noise = rng.normal(0, 12, section.size * 4).round().astype(np.int16)
    outside = np.hypot(x, y) > 1
    voxels = np.empty(shape_zyx, np.int16)
    for z, start in enumerate(rng.integers(0, section.size * 3, depth)):
        sway = round(0.04 * columns * np.sin(z / 50))
        grain = noise[start : start + section.size].reshape(rows, columns)
        np.maximum(np.roll(section, sway, axis=1) + grain, -1024, out=voxels[z])
        voxels[z][outside] = -1024
    affine = np.diag([0.45, 0.45, 0.625, 1])
    affine[:3, 3] = -0.225 * columns, -0.225 * rows, -0.3125 * depth
    return Volume(voxels, affine)
