"""Random centrelines of the arteries from the arch to the circle of Willis, in LPS millimetres.

A centreline is named for its vessel, such as "left ica", and runs with the blood.
"""

# ruff: noqa: RUF005
# Adding a tuple to an array moves a point, and joins nothing.

import numpy as np
from scipy.spatial.transform import Rotation

from tests.model.report.carotid.shapes import tube

SIDES = {"left": 1, "right": -1}
STEP_MM = 0.4


def line(*knots):
    return tube(*((*knot, 0) for knot in knots)).points[::4]


def random_arteries(rng):
    arch_z = -rng.uniform(105, 140)
    first, second, third = ((x, y, arch_z) + rng.normal(0, 2, 3) for x, y in _ARCH_BRANCHES)
    fork = np.array([-rng.uniform(8, 20), rng.uniform(-14, 0), arch_z + rng.uniform(28, 48)])
    lines = {
        "arch": line((-16, -26, arch_z - 30), first, second, third, (22, 42, arch_z - 25)),
        "trunk": line(first, (first + fork) / 2 + rng.normal(0, 2, 3), fork),
    }
    if rng.random() < 0.2:  # a bovine arch
        second = lines["trunk"][int(rng.uniform(0.2, 0.5) * len(lines["trunk"]))]
    skull_z = rng.uniform(62, 88)
    basilar = line((0, 12, skull_z + 4), (rng.normal(0, 3), 2, skull_z + 16), (0, -2, skull_z + 30))
    lines["basilar"] = basilar
    for side, origin, subclavian in (("left", second, third), ("right", fork, fork)):
        mirror = np.array([SIDES[side], 1, 1])
        own = _carotid(rng, origin * mirror, skull_z)
        own |= _vertebral(rng, subclavian * mirror, arch_z, basilar[0])
        top = own["ica"][-1]
        own["mca"] = line(top, top + (14, -2, 2), top + (28, 4, 8), top + (32, 20, 30))
        own["aca"] = line(top, (2, top[1] - 8, top[2] + 3), (2, top[1] - 22, top[2] + 28))
        own["pca"] = line(basilar[-1] * mirror, (13, 4, skull_z + 32), (18, 40, skull_z + 36))
        if rng.random() < 0.5:
            own["pcom"] = line(own["ica"][-12], own["pca"][20])
        lines |= {f"{side} {name}": points * mirror for name, points in own.items()}
    return lines


_ARCH_BRANCHES = ((-8, -14), (3, -4), (13, 12))


def _carotid(rng, origin, skull_z):
    """On the left."""
    fork = np.array([rng.uniform(17, 30), rng.normal(0, 3), rng.normal(0, 6)])
    sway = rng.choice([1.5, 3, 6])
    low = (rng.uniform(14, 22), rng.normal(-3, 3), origin[2] + 0.35 * (fork[2] - origin[2]))
    cca = line(origin, low + rng.normal(0, sway, 3), fork + (*rng.normal(-1, 2, 2), -28), fork)
    # From straight behind the ECA towards the side. One in six is medial, or even in front.
    azimuth = np.radians(rng.normal(35, 30) if rng.random() < 0.83 else rng.uniform(-160, -40))
    away = np.array([np.sin(azimuth), np.cos(azimuth), 0])
    angle, share = np.radians(np.clip(rng.normal(48, 17), 22, 100)), rng.uniform(0.25, 0.75)

    def leaving(turn, mm):
        return fork + mm * (np.sin(turn) * away + (0, 0, np.cos(turn)))

    start = leaving(share * angle, 12)
    above = start + (0, 0, 13) + rng.uniform(0, 3) * away
    canal = np.array([rng.uniform(22, 30), rng.uniform(4, 12), skull_z])
    siphon = [(-5, -5, 8), (-13, -15, 10), (-14, -17, 22), (-14, -28, 25), (-13, -23, 33)]
    ica = line(
        fork, start, above, *_course(rng, above, canal), canal,
        *(canal + step for step in siphon), canal + (-10, -20, 39),
    )  # fmt: skip
    start = leaving((share - 1) * angle, 12)
    middle = start + (0, 0, 16) - rng.uniform(0, 4) * away
    end = np.array([rng.uniform(36, 50), rng.uniform(-8, 4), skull_z - rng.uniform(0, 15)])
    eca = line(fork, start, middle, (middle + end) / 2 + (-3, -3, 0) + rng.normal(0, 2, 3), end)
    return {"cca": cca, "ica": ica, "eca": eca}


def _course(rng, start, end):
    """The knots of a straight, winding, kinked or coiled ICA."""
    turn = Rotation.from_euler("z", rng.uniform(0, 360), degrees=True)
    middle, size = start + rng.uniform(0.4, 0.6) * (end - start), rng.uniform(5, 9)
    shapes = [
        [rng.normal(0, 0.25, 3)],
        [(1, 0, -0.8), (-1, 0, 0.8)],
        [(0.8, 0, 0.2), (0, 0.6, -0.1), (-0.9, 0.9, -0.2), (-0.8, 0.6, 1)],
        [(0, -0.5, 0), (1, -0.4, 1), (2, 0, 0), (1, 0.4, -1), (0, 0.6, 0.1)],
    ]
    return middle + size * turn.apply(shapes[rng.choice(4, p=(0.4, 0.25, 0.2, 0.15))])


def _vertebral(rng, origin, arch_z, basilar):
    """With the subclavian artery that it comes from."""
    apex = np.array([rng.uniform(38, 52), rng.uniform(6, 16), arch_z + rng.uniform(52, 72)])
    knee = (0.45 * apex[0] + 0.45 * origin[0], rng.uniform(10, 18), apex[2] - rng.uniform(8, 16))
    subclavian = line(origin, knee, apex, apex + (45, 2, -rng.uniform(10, 28)))
    start = subclavian[np.linalg.norm(subclavian - knee, axis=1).argmin()]
    x, y, top = rng.uniform(12, 17), rng.uniform(13, 20), basilar[2]
    vertebral = line(
        start, (x + 3, y, start[2] + 25) + rng.normal(0, 2, 3), (x, y, -10), (x, y, top - 48),
        (x + 11, y + 4, top - 38), (x + 13, y + 7, top - 22), (x, y + 18, top - 17), basilar,
    )  # fmt: skip
    return {"subclavian": subclavian, "vertebral": vertebral}
