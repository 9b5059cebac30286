"""What surrounds the carotids, none of it labelled. Much of it is as bright as they are."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from model.report.carotid.geometry import Floats
from model.train.phantom.arteries import WALL_MM, Carotid
from model.train.phantom.geometry import Curve, Grid, draw_column, tube

AIR_HU = -1000


def draw_neck(
    rng: Generator, grid: Grid, carotids: Mapping[int, Carotid], artery_hu: float
) -> NDArray[np.int16]:
    """Attenuation in HU. `carotids` is keyed by the sign of x on each side."""
    image = np.full(grid.shape, AIR_HU, np.int16)
    fat_hu, vein_hu = rng.uniform(-120, -50), rng.uniform(80, min(350, artery_hu))

    def column(centre: tuple[float, float], radii: tuple[float, float], hu: float) -> None:
        wavy_centre = np.add(centre, 2 * _wave(rng, grid))
        draw_column(image, grid, wavy_centre, radii * (1 + 0.25 * _wave(rng, grid)), hu)

    draw_column(image, grid, (0, 20), rng.uniform(56, 64, 2), fat_hu)
    column((0, -13), (16, 12), rng.uniform(40, 70))  # pharynx
    column((0, 30), (30, 16), rng.uniform(40, 70))
    for lateral in carotids:
        column((lateral * 11, 3), (7, 4.5), rng.uniform(40, 70))  # longus colli
        column((lateral * 27, 17), (9, 9), rng.uniform(40, 70))  # scalenes
        column((lateral * 42, -2), (7, 16), rng.uniform(40, 70))  # sternocleidomastoid
        gland = _swelling(grid, rng.uniform(15, 35), 16) * (9, 8)
        draw_column(image, grid, (lateral * 25, -22), gland, rng.uniform(60, 140))
    column((0, -14), (9, 6), AIR_HU)

    foramina = _draw_spine(rng, image, grid)
    bone_hu, hyoid_z = rng.uniform(400, 1200), rng.uniform(-2, 14)
    hyoid = [(-14, -13, 4), (-12, -23, 1), (0, -29, 0), (12, -23, 1), (14, -13, 4)]
    image.put(tube(Curve.through(np.add(hyoid, (0, 0, hyoid_z)), (0, 0, 1)), 1.8, grid), bone_hu)
    for lateral, carotid in carotids.items():
        styloid = [(lateral * 19, -9, rng.uniform(32, 48)), (lateral * 33, -4, 70)]
        image.put(tube(Curve.through(styloid), rng.uniform(1, 1.8), grid), bone_hu)
        vertebral = foramina * (lateral, 1) + 0.5 * _wave(rng, grid)
        draw_column(image, grid, vertebral, np.full(2, rng.uniform(1.4, 2.1)), artery_hu)
        _draw_veins(rng, image, grid, lateral, carotid, vein_hu)
    return image


def _draw_spine(rng: Generator, image: NDArray[np.int16], grid: Grid) -> Floats:
    """Returns the centre of the left transverse foramen in each slice."""
    centre = np.add((0, rng.uniform(12, 15)), _wave(rng, grid))
    foramina = np.add(centre * (0, 1), (rng.uniform(14, 16), 2))
    level = (grid.z[:, None] / rng.uniform(16, 19) + rng.uniform()) % 1
    cortex_hu, marrow_hu = rng.uniform(700, 1500), rng.uniform(300, 400)
    body = np.array([11, 8.0])
    draw_column(image, grid, centre, body, 85)  # the discs
    draw_column(image, grid, centre, body * (level < 0.75), cortex_hu)
    draw_column(image, grid, centre, (body - 1) * (abs(level - 0.375) < 0.32), marrow_hu)
    arch = abs(level - 0.4) < 0.25
    draw_column(image, grid, np.add(centre, (0, 16)), arch * (17, 11), cortex_hu)
    draw_column(image, grid, np.add(centre, (0, 15)), (12, 7), 30)  # the canal
    for lateral in (1, -1):
        draw_column(image, grid, foramina * (lateral, 1), arch * (6, 4.6), cortex_hu)
        draw_column(image, grid, foramina * (lateral, 1), (3, 3), 40)
    return foramina


def _draw_veins(
    rng: Generator, image: NDArray[np.int16], grid: Grid, lateral: int, carotid: Carotid, hu: float
) -> None:
    """The oval jugular, which may touch the artery, and small veins that wander past it."""
    points = carotid.trunk.curve.points
    x, y, radius = (
        np.interp(grid.z, points[:, 2], values)
        for values in (points[:, 0], points[:, 1], carotid.trunk.radius_mm)
    )
    radii = rng.uniform(4.5, 8.5) * np.array([rng.uniform(0.6, 0.85), 1])
    radii = radii * (1 + 0.15 * _wave(rng, grid))
    offset = radius + WALL_MM + radii[:, 0] + rng.uniform(0, 2)
    centre = np.column_stack([x + lateral * offset, y + rng.uniform(-1, 5)])
    draw_column(image, grid, centre + 0.8 * _wave(rng, grid), radii, hu)
    for _ in range(2):
        course = (lateral * rng.uniform(28, 44), rng.uniform(-24, 14)) + 6 * _wave(rng, grid)
        draw_column(image, grid, course, np.full(2, rng.uniform(0.7, 2)), hu * rng.uniform(0.7, 1))


def _wave(rng: Generator, grid: Grid) -> Floats:
    """A slow (x, y) pair between -1 and 1 for each slice."""
    return np.sin(2 * np.pi * (grid.z[:, None] / rng.uniform(50, 130, 2) + rng.uniform(size=2)))


def _swelling(grid: Grid, centre_z: float, half_height: float) -> Floats:
    """The size of an ellipsoid in each slice, as a share of its greatest."""
    return np.sqrt(np.maximum(1 - ((grid.z[:, None] - centre_z) / half_height) ** 2, 0))
