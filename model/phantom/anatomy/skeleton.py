"""Bone, teeth and ossified cartilage, much of which is as bright and as round as an artery."""

import numpy as np

from model.phantom.anatomy.drawing import AIR_HU, SIDES, Drawing, on_side
from model.phantom.anatomy.posture import SKULL_BASE_Z
from model.phantom.solids import Solid, union

METAL_HU = 3000
ATLAS_Z = SKULL_BASE_Z - 14  # the first vertebra
_CERVICAL, _THORACIC = 7, 7


def draw_skeleton(d: Drawing) -> None:
    _draw_spine(d)
    _draw_shoulders(d)
    _draw_skull(d)
    _draw_jaws(d)
    _draw_larynx(d)


def _draw_spine(d: Drawing) -> None:
    rng, z = d.rng, ATLAS_Z
    spurs, fused = rng.uniform(0, 1), rng.random() < 0.06
    for level in range(_CERVICAL + _THORACIC):
        thoracic = level >= _CERVICAL
        height = rng.uniform(15.5, 18) + 4 * thoracic
        radii = (13, 11, height * 0.41) if thoracic else (12, 8, height * 0.42)
        if level == 0:
            radii = (5, 5, 9)
        d.fill(d.blob((0, 12, z - height / 2), (*radii[:2], 2.5), vary=0.05, drum=True), 85)
        parts = [d.blob((0, 12, z), radii, vary=0.09, rough_mm=0.5, drum=True)]
        parts.append(d.tube(d.course([(0, 38, z - 3, 4), (0, 48 + 1.5 * level, z - 11, 3.5)]), 0.5))
        for side in SIDES:
            arch = [(9, 17, z + 2, 3), (14, 25, z, 3.5), (8, 35, z - 2, 3), (0, 38, z - 3, 3.5)]
            parts.append(d.tube(d.course(on_side(side, arch), 0.7), 0.4))
            facet = (17, 11, z) if level == 0 else (19, 24, z + 3)
            parts.append(d.blob(on_side(side, facet), (7, 7, 7.5), vary=0.25, rough_mm=0.8))
            wide = 14 if level == 0 else 0
            process = [(9, 9, z + 2, 2), (19 + wide, 8, z + 1, 2), (24 + wide, 13, z, 2.5)]
            process += [(17 + wide, 20, z + 1, 2)]
            if thoracic:
                process = [(12, 26, z + 3, 4), (30, 36, z + 4, 4.5)]
                _draw_rib(d, side, z, level - _CERVICAL)
            parts.append(d.tube(d.course(on_side(side, process), 0.8), 0.4))
            if rng.random() < spurs:
                spur = on_side(side, (rng.uniform(0, 11), 4, z - height * 0.4))
                parts.append(d.blob(spur, (4, 4, 3), vary=0.5))
        d.bone(parts, 1.1)
        if fused and 3 <= level <= 5:
            d.fill(d.blob((0, 2, z), (8, 1.3, 10), vary=0.05, rough_mm=0, drum=True), METAL_HU)
        z -= height
    canal = d.course([(0, 27, level, 7) for level in (SKULL_BASE_Z, 20, -40, -110, -200)], 0.3)
    d.fill(d.tube(canal), rng.uniform(15, 50), 5, 5)


def _draw_rib(d: Drawing, side: int, z: float, number: int) -> None:
    reach = min(58 + 22 * number, 135)
    knots = [(15, 16, z + 4, 4), (0.6 * reach, 30 + 7 * number, z + 4, 4.5), (reach, 0, z - 14, 5)]
    knots += [(0.75 * reach, -42 - 7 * number, z - 30, 5), (22, -58 - 4 * number, z - 36, 5)]
    d.bone([d.tube(d.course(on_side(side, knots)), 0.4)])


def _draw_shoulders(d: Drawing) -> None:
    raised = d.rng.uniform(-15, 25)
    for side in SIDES:
        clavicle = [(20, -54, -88, 10), (55, -52, -76 + raised / 3, 6.5)]
        clavicle += [(100, -22, -62 + raised * 0.7, 6), (145, -6, -58 + raised, 7)]
        d.bone([d.tube(d.course(on_side(side, clavicle), 2), 0.4)], 2)
        d.bone([d.blob(on_side(side, (165, 0, -90 + raised)), (23, 23, 23), vary=0.1)])
        scapula = on_side(side, (108, 52, -115 + raised))
        d.bone([d.blob(scapula, (50, 4, 60), degrees=(0, 0, -35 * side), rough_mm=1)])
    d.bone([d.blob((0, -62, -115), (25, 7, 26), vary=0.12), d.blob((0, -76, -175), (14, 6, 45))])


def _draw_skull(d: Drawing) -> None:
    rng, tissue = d.rng, d.tissue
    vault = d.blob((0, 5, 132), (70, 92, 58), vary=0.03, head=True)
    base = [
        d.blob((0, -4, SKULL_BASE_Z + 10), (54, 36, 9), vary=0.1, rough_mm=2, head=True),
        d.blob((0, -14, SKULL_BASE_Z + 14), (12, 14, 20), degrees=(35, 0, 0), head=True),
        d.blob((0, -58, 72), (44, 27, 28), vary=0.08, rough_mm=1, head=True),
    ]
    vault = union([vault, d.blob((0, 42, 102), (54, 46, 32), vary=0.05, head=True)])
    d.bone([vault], 2)
    d.fill(vault.grown(-rng.uniform(4, 8)), rng.uniform(28, 50), 4, 3)
    d.bone(base, rng.uniform(1.5, 4))
    d.fill(d.blob((0, 28, SKULL_BASE_Z + 6), (14, 17, 18), vary=0.1, head=True), 35, 4, 3)
    for side in SIDES:
        petrous = on_side(side, (36, 0, SKULL_BASE_Z + 12))
        mastoid = d.blob(on_side(side, (54, 16, SKULL_BASE_Z + 2)), (10, 13, 17), head=True)
        d.bone([d.blob(petrous, (28, 12, 13), degrees=(0, 0, 40 * side), head=True), mastoid], 4)
        cells = d.grain[mastoid.box] + rng.uniform(-0.6, 0.8)
        d.fill(Solid(mastoid.box, np.maximum(mastoid.distance_mm + 2, cells)), -850)
        for centre, radii in (
            ((25, -57, 66), (14, 18, 16)),  # maxillary sinus
            ((6, -60, 72), (4, 36, 22)),  # nasal cavity
            ((7, -26, 94), (7, 11, 9)),  # sphenoid sinus
            ((58, 2, SKULL_BASE_Z + 10), (18, 3.5, 4)),  # ear canal
        ):
            cavity = d.blob(on_side(side, centre), radii, rough_mm=1.2, head=True)
            d.fill(cavity.grown(1), tissue.muscle)
            d.fill(cavity, AIR_HU if rng.random() < 0.9 else 30)
        d.fill(d.blob(on_side(side, (31, -68, 102)), (18, 26, 17), vary=0.1, head=True), tissue.fat)
        d.fill(d.blob(on_side(side, (31, -78, 102)), (12, 12, 12), vary=0.05, head=True), 20)
        cheek = [(44, -66, 78, 5), (61, -42, 80, 3), (58, -12, 80, 3.5)]
        d.bone([d.tube(d.course(on_side(side, cheek), head=True))], 2)
        d.bone([d.blob(on_side(side, (17, -33, 60)), (2.5, 8, 15), head=True)])

        length, radius = rng.uniform(12, 55), rng.uniform(1, 2.8)
        root = np.array([39, 2, SKULL_BASE_Z + 2])
        tip = root + length * np.array([-0.3, -0.4, -0.87])
        styloid = d.tube(d.course(on_side(side, [(*root, radius + 1), (*tip, radius)]), head=True))
        d.bone([d.patchy(styloid, rng.uniform(0.6, 1.3))], 1.5)


def _draw_jaws(d: Drawing) -> None:
    rng = d.rng
    kept, filled = rng.choice([0, 0.6, 1]), rng.choice([0, 0.1, 0.4])
    parts = []
    for side in SIDES:
        body = [(0, -78, 4, 12), (22, -66, 6, 12), (36, -42, 10, 12), (44, -20, 16, 10)]
        course = d.course(on_side(side, body), 1, head=True)
        parts.append(d.tube(course, 0.3, squeeze=on_side(side, (1.1, -0.6, 0))))
        ramus = on_side(side, (46, -24, 40))
        parts.append(d.blob(ramus, (4.5, 17, 30), vary=0.1, degrees=(0, 0, -15 * side), head=True))
        parts.append(d.blob(on_side(side, (49, -12, 69)), (9, 5, 7), head=True))
    d.bone(parts, 2.4)
    for angle in np.linspace(-1.5, 1.5, 14):
        for z in (24, 42):
            centre = (28 * np.sin(angle), -42 - 38 * np.cos(angle), z)
            tooth = d.blob(centre, (4, 4, 10), rough_mm=0.2, head=True)
            present, metal = rng.random(2) < (kept, filled)
            if present:
                d.fill(tooth, METAL_HU if metal else 1700, lumpy=150)


def _draw_larynx(d: Drawing) -> None:
    """The hyoid's and the thyroid cartilage's horns end within millimetres of the carotids."""
    rng = d.rng
    z, ossified = rng.uniform(-12, 10), rng.uniform(0.15, 1)
    cartilage_hu, hard_hu = rng.uniform(70, 160), rng.uniform(250, 1000)
    for side in SIDES:
        wide = rng.uniform(16, 22)
        hyoid = [(0, -35, z - 3, 3.8), (11, -30, z - 1, 3), (wide - 2, -17, z + 3, 1.8)]
        d.bone([d.tube(d.course(on_side(side, [*hyoid, (wide, -6, z + 6, 2.2)]), 0.9))])
        horn = [(wide - 1, -5, z - 6, 2), (wide - 2, -6, z - 20, 2.2), (13, -7, z - 42, 2)]
        ring = [
            (0, -8, z - 38, 4),
            (10, -14, z - 42, 2.5),
            (8, -25, z - 46, 2),
            (0, -28, z - 47, 2),
        ]
        plate = on_side(side, (10, -21, z - 24))
        for part in (
            d.tube(d.course(on_side(side, horn), 1)),
            d.tube(d.course(on_side(side, ring), 0.7)),
            d.blob(plate, (2.2, 17, 13), vary=0.12, degrees=(0, 0, -32 * side), rough_mm=0.3),
            d.blob(on_side(side, (5, -11, z - 28)), (3, 3, 4), vary=0.4),
            d.blob(on_side(side, (wide, -6, z - 1)), (1.6, 1.6, 2.6), vary=0.5, rough_mm=0),
        ):
            d.fill(part, cartilage_hu)
            patches = d.patchy(part, ossified + rng.normal(0, 0.15))
            d.fill(patches, hard_hu, 0.2 * hard_hu, 0.1 * hard_hu)
            d.fill(patches.grown(-1.1), d.tissue.marrow * 0.6)
