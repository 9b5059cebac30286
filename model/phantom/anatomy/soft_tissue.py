"""The body's outline, its muscles and glands, the lungs, the airway, and the table beneath."""

import numpy as np

from model.phantom.anatomy.drawing import AIR_HU, SIDES, Drawing, on_side
from model.phantom.grid import Noise
from model.phantom.solids import FAR_MM, Solid, union

# The left side's muscles, as rows of x, y, z and radius.
_MUSCLES: dict[str, list[tuple[float, ...]]] = {
    "trapezius": [(15, 62, 50, 12), (22, 58, -10, 16), (60, 45, -55, 17), (130, 25, -62, 12)],
    "semispinalis": [(16, 50, 70, 15), (17, 46, 0, 14), (18, 48, -70, 15), (22, 55, -170, 16)],
    "levator": [(36, 22, 55, 6), (40, 32, 0, 9), (55, 40, -55, 10)],
    "scalene": [(25, 12, 10, 4), (29, 10, -25, 8), (38, -4, -60, 8), (46, -14, -80, 5)],
    "longus": [(9, -4, 70, 6), (12, 2, 25, 5.5), (12, 3, -30, 4.5), (10, 2, -90, 3)],
    "strap": [(9, -32, -5, 4), (13, -33, -35, 4.5), (12, -40, -65, 4.5), (12, -50, -95, 3)],
    "digastric": [(46, 14, 62, 5), (38, -4, 28, 5), (24, -22, 4, 2.5), (10, -62, -4, 5)],
    "pterygoid": [(18, -32, 62, 7), (28, -24, 40, 8), (37, -18, 18, 5)],
    "lateral pterygoid": [(22, -36, 66, 8), (45, -14, 68, 6)],
    "masseter": [(52, -42, 66, 6), (52, -32, 40, 8), (48, -24, 15, 5)],
    "pectoral": [(18, -72, -115, 9), (70, -66, -105, 14), (140, -30, -95, 12)],
}
_STERNOCLEIDOMASTOID = [(55, 20, 65, 8), (51, 10, 15, 13), (42, -12, -30, 14), (22, -46, -82, 8)]


def draw_soft_tissue(d: Drawing) -> Solid:
    """Returns the body, inside its skin."""
    rng, tissue = d.rng, d.tissue
    fat_mm = rng.uniform(0, 14)
    shoulder_z = rng.uniform(-105, -70)
    neck = [(0, 18, 70, 58), (0, 18, 0, 50), (0, 14, -40, 50), (0, 0, -90, 62)]
    parts = [
        d.blob((0, 8, 118), (78, 100, 80), vary=0.04, head=True),
        d.blob((0, -38, 42), np.add((56, 52, 58), fat_mm / 2), vary=0.06, head=True),
        d.blob((0, -95, 68), (11, 16, 22), head=True),
        d.tube(
            np.column_stack([d.posture.place(np.array(neck)[:, :3]), np.array(neck)[:, 3] + fat_mm])
        ),
        d.blob((0, 0, -190), np.add((175, 98, 140), fat_mm), vary=0.05),
        d.blob((0, 4, shoulder_z - 12), np.add((205, 62, 48), fat_mm), vary=0.06),
    ]
    body = union([d.everywhere(np.full(d.grid.shape, FAR_MM, np.float32)), *parts])
    d.fill(body, tissue.muscle)
    d.fill(body.grown(-1.5), tissue.fat, rng.uniform(0, 10), rng.uniform(0, 16))

    # Muscle at random, from a little to so much that hardly any fat parts the vessels from it.
    bulk = Noise(rng, rng.uniform(5, 10) * np.array([1, 1, 3])).on(d.grid)
    planes = Noise(rng, rng.uniform(7, 12) * np.array([1, 1, 3])).on(d.grid)
    distance = np.maximum(
        3 * (rng.uniform(-1.8, 0.9) - bulk), rng.uniform(-0.5, 1) - 4 * abs(planes)
    )
    deep = np.maximum(distance, body.distance_mm + 4 + fat_mm)
    d.fill(d.everywhere(deep), tissue.muscle, rng.uniform(0, 8), rng.uniform(0, 9))

    for side in SIDES:
        for knots in _MUSCLES.values():
            d.muscle(d.tube(d.course(on_side(side, knots), 2), 0.7))
        course = d.course(on_side(side, _STERNOCLEIDOMASTOID), 2.5)
        d.muscle(d.tube(course, 0.6, squeeze=rng.uniform(0.4, 1.2) * on_side(side, (0.8, -0.6, 0))))
    d.muscle(d.blob((0, -44, 24), (24, 30, 27), head=True))  # the tongue
    d.muscle(d.tube(d.course([(0, -14, 70, 15), (0, -14, 20, 18), (0, -16, -25, 17)]), 0.8))
    d.muscle(d.tube(d.course([(0, -5, -25, 7), (4, -4, -70, 7), (4, -6, -190, 8)]), 0.6))
    _draw_glands(d)
    _draw_lungs(d)
    return body


def _draw_glands(d: Drawing) -> None:
    """The thyroid may be as bright as an artery, and as large as a goitre."""
    rng, tissue = d.rng, d.tissue
    thyroid_hu = rng.uniform(90, 130 + 0.35 * tissue.artery)
    salivary_hu, parotid_hu = rng.uniform(40, 90 + 0.25 * tissue.vein), rng.uniform(-40, 110)
    for side in SIDES:
        size = rng.uniform(0.6, 1.3) if rng.random() < 0.85 else rng.uniform(1.3, 2.1)
        centre = on_side(side, (15, -16, rng.uniform(-62, -42)))
        d.fill(d.blob(centre, size * np.array([8, 10, 21])), thyroid_hu, *rng.uniform(0, 20, 2))
        for _ in range(rng.integers(3)):
            nodule = d.blob(centre + rng.normal(0, (3, 3, 9)), [rng.uniform(2, 6)] * 3)
            d.fill(nodule, rng.uniform(20, 1.4 * thyroid_hu), grainy=rng.uniform(0, 30))
        gland = d.blob(on_side(side, (30, -24, 0)), (10, 13, 16), vary=0.3, head=True)
        d.fill(gland, salivary_hu, 6, rng.uniform(3, 20))
        gland = d.blob(on_side(side, (50, -3, 42)), (14, 15, 25), vary=0.3, head=True)
        d.fill(gland, parotid_hu, 8, rng.uniform(5, 25))
    d.fill(d.blob((0, -29, -58), (13, 3, 8)), thyroid_hu, grainy=10)


def _draw_lungs(d: Drawing) -> None:
    rng = d.rng
    lung_hu, apex_z = rng.uniform(-930, -720), rng.uniform(-82, -58)
    for side in SIDES:
        lung = d.blob(on_side(side, (68, -2, apex_z - 150)), (62, 82, 150), vary=0.05)
        apex = d.blob(on_side(side, (42, 4, apex_z - 55)), (34, 40, 55), vary=0.12)
        d.fill(union([lung, apex]), lung_hu, 15, 20)
        for _ in range(16):
            start = d.posture.place(on_side(side, rng.uniform((35, -35, -190), (85, 35, -115))))[0]
            heading = on_side(side, (0.6, 0, 0.6)) + rng.normal(0, 0.6, 3)
            vessel = d.tube(d.wander(start, heading, 35, rng.uniform(0.7, 2.8), 0.2))
            d.fill(vessel, d.tissue.artery * rng.uniform(0.3, 1))
    half = rng.uniform(14, 30)
    mediastinum = d.course([(0, -24, -70, half), (3, -30, -120, half + 6), (8, -36, -200, 46)])
    d.fill(d.tube(mediastinum, 1), d.tissue.fat * rng.uniform(0.2, 1), 10, 15)


def draw_air(d: Drawing, body: Solid) -> None:
    """The airway, the air around the body, and the table and head rest."""
    rng = d.rng
    trachea = [(0, -19, -28, 5), (0, -18, -48, 8), (0, -18, -90, 8.5), (-2, -18, -135, 8.5)]
    pharynx = [(0, -24, 68, 12), (0, -15, 38, 9), (0, -14, 8, 13), (0, -17, -12, 10), trachea[0]]
    for knots, squeeze in ((trachea, None), (pharynx, (0, rng.uniform(0.3, 1.6), 0))):
        course = d.course(knots, 1.2)
        d.fill(d.tube(course, 0.9 if squeeze else 0.2, squeeze), AIR_HU)
    for side in SIDES:
        d.fill(d.tube(d.course([trachea[-1], (side * 40, -12, -165, 5)])), AIR_HU)
        d.fill(d.blob(on_side(side, (12, -10, -14)), (4, 3, 8), vary=0.6), AIR_HU)
    d.fill(d.blob((0, -52, 40), (16, 24, rng.uniform(0.5, 7)), rough_mm=1.2, head=True), AIR_HU)

    d.fill(Solid(body.box, -body.distance_mm), AIR_HU)
    x, y, _ = d.grid.offsets_from(np.zeros(3))
    for radius, behind in (
        (rng.uniform(95, 125), rng.uniform(108, 125)),
        (600, rng.uniform(135, 165)),
    ):
        shell = abs(np.hypot(x, y - behind + radius) - radius) - rng.uniform(0.6, 2.5)
        outside = np.maximum(np.maximum(shell, rng.uniform(0, 50) - y), 2 - body.distance_mm)
        d.fill(d.everywhere(outside), rng.uniform(-300, 600))
