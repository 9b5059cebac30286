"""The vessels and lumps that are not labelled. Many touch the carotids, and are as bright."""

import numpy as np
from scipy.spatial import KDTree

from model.phantom.anatomy.carotids import Arch, Carotid
from model.phantom.anatomy.drawing import OTHER_ARTERY, VEIN, Drawing, on_side
from model.phantom.anatomy.posture import SKULL_BASE_Z
from model.phantom.anatomy.skeleton import ATLAS_Z
from model.phantom.curves import STEP_MM, spline
from model.phantom.solids import Solid
from model.scans.points import Floats, unit

# The left side's vessels, as rows of x, y, z and radius.
_SUBCLAVIAN_ARTERY = [
    (27, -10, -76, 4.8),
    (44, -4, -62, 4.3),
    (75, -12, -70, 4),
    (150, -8, -100, 3.3),
]
_SUBCLAVIAN_VEIN = [(150, -20, -108, 5), (85, -28, -84, 5.5), (52, -32, -80, 6), (30, -38, -88, 7)]
_VENA_CAVA = [(-27, -38, -118, 9), (-30, -30, -150, 10), (-28, -28, -210, 11)]
_SUPERFICIAL_VEINS = [
    [(48, -8, 50, 2.5), (54, -2, 10, 2.8), (56, 2, -30, 3), (52, -24, -76, 3.2)],
    [(10, -44, -5, 1.5), (9, -42, -40, 2.2), (14, -50, -74, 2.5), (34, -42, -82, 2.5)],
    [(22, 38, 62, 2.5), (20, 40, 20, 2), (22, 34, -25, 2), (26, 6, -60, 2.5)],
]
_SIGMOID_SINUS = [(0, 88, 112, 4), (42, 62, 104, 4.5), (50, 28, 94, 4.5), (36, 14, 78, 4.5)]
# Where the ECA's branches leave it, in mm along it, and their headings on the left.
_ECA_BRANCHES = [
    (11, (-0.4, -0.7, -0.7)),  # superior thyroid
    (22, (-0.5, -0.9, 0.3)),  # lingual
    (29, (0.1, -0.9, 0.5)),  # facial
    (31, (0.6, 0.6, 0.6)),  # occipital
    (20, (-0.4, 0, 1)),  # ascending pharyngeal
    (50, (0.6, 0.5, 0.7)),  # posterior auricular
    (66, (-0.6, -0.8, 0.2)),  # maxillary
]
_NARROWEST_LOOK_ALIKE_MM = 1.45  # a radius


def draw_sheath(d: Drawing, carotid: Carotid) -> None:
    """Clears bone and air from around the arteries, and lays nodes and muscle against them."""
    rng, tissue = d.rng, d.tissue
    for artery in (carotid.trunk, carotid.external):
        course = np.column_stack([artery.curve.points, artery.radius_mm + 1.6])[::30]
        around = d.tube(course, 0.5)
        hard = np.abs(d.hu[around.box] - 30) > 190
        d.fill(Solid(around.box, np.where(hard, around.distance_mm, np.float32(9))), tissue.muscle)
    neck = carotid.trunk.curve.points[: carotid.trunk.labelled.stop - round(15 / STEP_MM)][::60]
    sheath = d.tube(np.column_stack([neck, np.full(len(neck), rng.uniform(3, 8))]), 1.3)
    d.fill(d.patchy(sheath, rng.uniform(0.1, 1.1)), tissue.fat * rng.uniform(0.2, 1), 10, 14)
    for _ in range(rng.integers(4, 16)):
        radius = rng.uniform(1.5, 5.5)
        beside = unit(rng.normal(size=3) * (1, 1, 0.1)) * (radius + rng.uniform(3, 10))
        centre = neck[int(len(neck) * rng.beta(3, 2))] + beside
        half = np.array([0, 0, rng.uniform(0.5, 7)]) + rng.normal(0, 1, 3)
        node = d.tube(np.column_stack([[centre - half, centre + half], [radius, radius]]), 0.4)
        enhancing = rng.random() < 0.15
        d.fill(
            node,
            rng.uniform(110, 110 + 0.4 * tissue.artery) if enhancing else rng.uniform(35, 105),
            6,
            6,
        )


def draw_veins(d: Drawing, carotid: Carotid, arch: Arch, injected: bool) -> None:
    """One side's. On the side of the injection, undiluted contrast may still fill them."""
    rng, side = d.rng, carotid.side
    # Contrast comes down from the head, and mixes poorly.
    fading = np.interp(d.grid.z, (-90, 40), (rng.triangular(0.4, 1, 1.05), 1))
    hu = 50 + (d.tissue.vein * rng.uniform(0.8, 1.1) - 50) * fading
    mixing = rng.uniform(0, 0.14) * d.tissue.vein

    def vein(course: Floats, share: float = 1, squeeze: Floats | None = None) -> Solid:
        solid = d.tube(course, 0.08 * course[:, 3].mean(), squeeze)
        d.fill(solid.grown(rng.uniform(-0.4, 0.6)), d.tissue.muscle)
        d.fill(solid, 50 + (hu - 50) * share, mixing)
        return solid

    jugular = _jugular(d, carotid)
    vein(d.course(on_side(side, _SIGMOID_SINUS), head=True))
    line = spline(jugular, 2)
    for _ in range(rng.integers(2, 6)):  # the facial, lingual and thyroid veins cross the arteries
        start = line[int(len(line) * rng.uniform(0.25, 0.8))]
        heading = on_side(side, rng.uniform((-0.7, -1.3, -0.2), (0.4, -0.2, 1.2)))
        vein(d.wander(start, heading, 50, rng.uniform(1, 3.4), 0.3), rng.uniform(0.6, 1.1))
    for knots in _SUPERFICIAL_VEINS:
        vein(d.course(on_side(side, knots), 3), rng.uniform(0.3, 1.1))
    for _ in range(22):
        start = d.posture.place(on_side(side, rng.uniform((8, -45, -85), (52, 45, 70))))[0]
        heading = rng.normal(size=3) * (1, 1, 2)
        vein(
            d.wander(start, heading, 35, rng.triangular(0.4, 0.7, 2.4), 0.4), rng.uniform(0.4, 1.2)
        )
    turn = rng.uniform(-0.9, 0.9)
    squeeze = rng.uniform(0.02, 1.1) * np.array([np.cos(turn), np.sin(turn), 0])
    d.label(vein(jugular, squeeze=squeeze), VEIN)

    crossing = [(*(arch.brachiocephalic[1, :3] + (8, -13, 0)), 6.5)] if side > 0 else []
    inflow = d.course([*on_side(side, _SUBCLAVIAN_VEIN), *crossing, *_VENA_CAVA], 2)
    d.label(vein(inflow, rng.uniform(0.4, 1)), VEIN)
    if injected:
        dense = rng.uniform(500, 2600)
        d.fill(d.patchy(d.tube(inflow, 0.6), rng.uniform(0.55, 1.2)), dense, 0.2 * dense)
        for _ in range(rng.integers(4)):  # it runs back into small veins
            start = inflow[rng.integers(1, 4)]
            d.fill(d.tube(d.wander(start, (0, 0.5, 1), 45, rng.uniform(1, 3), 0.4)), 0.7 * dense)


def _jugular(d: Drawing, carotid: Carotid) -> Floats:
    """It runs against the carotid's outer side, and may be as small as the ICA."""
    rng, side = d.rng, carotid.side
    foot, top = d.posture.place(on_side(side, [(30, -38, -88), (34, 10, SKULL_BASE_Z + 8)]))
    heights = np.linspace(foot[2], top[2], 10)[1:-1]
    points = carotid.trunk.curve.points[: carotid.trunk.labelled.stop : 10]
    weights = np.exp(-(((heights[:, None] - points[:, 2]) / 9) ** 2)) + 1e-12
    beside = weights @ points / weights.sum(axis=1, keepdims=True)
    lowest = rng.uniform(3, 10.5)
    radii = np.linspace(lowest, rng.uniform(2, max(4.5, 0.85 * lowest)), 10) * rng.uniform(
        0.85, 1.15, 10
    )
    # It starts in front and ends behind, but between the two a winding ICA may swing behind it.
    bearing = np.linspace(rng.uniform(-0.9, 0.2), rng.uniform(0.3, 1.3), 8) + rng.normal(0, 0.15, 8)
    own = rng.spawn(1)[0]
    bearing -= own.triangular(-0.4, 0.5, 1.8) * np.array([0, 0, 0.2, 0.5, 0.9, 1, 0.9, 0.4])
    if own.random() < 0.35:
        radii[4:] = np.minimum(radii[4:], own.uniform(2.2, 3.4))
    away = radii[1:-1] * rng.uniform(0.6, 1) + rng.uniform(2.2, 5.5) + rng.exponential(1, 8)
    beside[:, :2] += away[:, None] * np.column_stack([side * np.cos(bearing), np.sin(bearing)])
    beside[:, 2] = heights
    return np.column_stack([[foot, *beside, top], radii])


def other_arteries(d: Drawing, arch: Arch, carotids: list[Carotid]) -> list[Solid]:
    """The lumens of the arch and all that leaves it, apart from the carotids themselves."""
    rng = d.rng

    def placed(rows: Floats) -> Floats:
        return np.column_stack([d.posture.place(rows[:, :3]), rows[:, 3]])

    courses = [placed(arch.aorta), placed(arch.brachiocephalic)]
    pulmonary = [(12, -52, -205, 13), (20, -34, -168, 12.5), (48, -6, -166, 8)]
    courses += [
        d.course(pulmonary),
        d.course([pulmonary[1], (-10, -22, -176, 10), (-50, -20, -180, 7)]),
    ]
    for carotid in carotids:
        side = carotid.side
        origin = arch.left_subclavian_origin if side > 0 else arch.brachiocephalic[-1]
        subclavian = d.course(on_side(side, _SUBCLAVIAN_ARTERY), 2.5)
        start = np.append(d.posture.place(origin[:3])[0], 1.15 * subclavian[0, 3])
        courses.append(np.vstack([start, subclavian]))
        lesser = [_vertebral(d, side, subclavian[0])]
        for _ in range(3):  # the thyrocervical trunk and its neighbours
            heading = rng.normal(0, 0.6, 3) + (0, 0, 0.8)
            lesser.append(d.wander(subclavian[1], heading, 45, rng.uniform(0.8, 1.8), 0.4))
        external = carotid.external.curve.points
        for along_mm, usual in _ECA_BRANCHES:
            at = min(round((along_mm + rng.normal(0, 3)) / STEP_MM), len(external) - 1)
            towards = on_side(side, usual) + rng.normal(0, 0.3, 3)
            lesser.append(d.wander(external[at], towards, 50, rng.uniform(0.6, 1.7), 0.55))
        for _ in range(6):  # in the skull
            heading = on_side(side, (0.6, 0.2, 0.6)) + rng.normal(0, 0.6, 3)
            courses.append(d.wander(carotid.trunk.curve.points[-1], heading, 65, 1.5, 0.35))
        courses += _short_of(carotid, lesser)
    lumens = [d.tube(course) for course in courses]
    for lumen, course in zip(lumens, courses, strict=True):
        if course[:, 3].mean() > _NARROWEST_LOOK_ALIKE_MM:
            d.label(lumen, OTHER_ARTERY)
    return lumens


def _vertebral(d: Drawing, side: int, origin: Floats) -> Floats:
    """Up through the transverse foramina, around the atlas, and on to the basilar artery."""
    rng = d.rng
    knots = [(22, 2, -56), *((16, 13, z) for z in (-38, -20, -2, 16, ATLAS_Z - 26))]
    knots += [(26, 13, ATLAS_Z - 15), (29, 15, ATLAS_Z), (22, 26, ATLAS_Z + 7)]
    knots += [(10, 20, SKULL_BASE_Z + 2), (0, 4, SKULL_BASE_Z + 20), (0, -4, SKULL_BASE_Z + 45)]
    rows = np.column_stack([on_side(side, knots), np.full(len(knots), rng.uniform(1.1, 2.4))])
    rows[0, :2] += rng.normal(0, 3, 2)
    course = d.course(rows, rng.uniform(0.4, 1.6))
    return np.vstack([(*origin[:3], course[0, 3]), course])


def _short_of(carotid: Carotid, courses: list[Floats]) -> list[Floats]:
    """The parts of each course that keep out of the CCA and ICA, and out of their plaque."""
    trunk = carotid.trunk
    index = KDTree(trunk.curve.points[::10])
    parts = []
    for course in courses:
        line = spline(course, 2)
        apart_mm, nearest = index.query(line[:, :3])
        inside = apart_mm < trunk.radius_mm[::10][nearest] + line[:, 3] + 0.8
        runs = np.split(line, np.flatnonzero(np.diff(inside)) + 1)[int(inside[0]) :: 2]
        parts += [run for run in runs if len(run) > 2]
    return parts
