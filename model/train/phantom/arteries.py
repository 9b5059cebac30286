"""One side's carotid arteries and their disease, as curves and radii. Nothing here is a voxel.

CCA, ICA and ECA are the common, internal and external carotid artery. Sizes follow published
adult means: CCA 6.8 ± 0.8 mm, bulb 7.6 ± 1.0, distal ICA 4.7 ± 0.5, ECA 4.1 ± 0.6.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from model.report.carotid.geometry import Floats
from model.train.phantom.geometry import STEP_MM, Curve

Condition = Literal["healthy", "plaque", "near_occlusion", "occlusion"]

WALL_MM = 0.6
_CHANCES: dict[Condition, float] = {
    "healthy": 0.2,
    "plaque": 0.68,
    "near_occlusion": 0.07,
    "occlusion": 0.05,
}


@dataclass(frozen=True, eq=False)
class Branch:
    curve: Curve
    radius_mm: Floats  # per sample


@dataclass(frozen=True, eq=False)
class Lesion:
    """A crescent on the trunk's `u` side. Arrays hold a value for each of the trunk's samples."""

    peak: int  # the sample where it is tightest
    extent: Floats  # 1 at the peak, falling to 0 at both ends
    wall_radius_mm: Floats  # the healthy radius, but less where the ICA has collapsed
    bulge_mm: Floats  # how far the artery has grown outwards on that side
    lumen_radius_mm: Floats  # of a circle with the lumen's area
    lumen_shift_mm: Floats  # away from the plaque
    lumen_squash: Floats  # the lumen is an ellipse, this much narrower along u and wider along v
    core_share: float  # of the plaque's thickness that is low in attenuation
    calcium: tuple[tuple[int, float, float], ...]  # sample, angle from u, size in mm


@dataclass(frozen=True, eq=False)
class Carotid:
    condition: Condition
    trunk: Branch  # CCA and ICA as they were before any disease
    fork: int  # the trunk's sample where the ECA's axis leaves it
    external: tuple[Branch, Branch]  # the ECA and one of its branches
    lesion: Lesion | None

    @property
    def lumen_radius_mm(self) -> Floats:
        return self.lesion.lumen_radius_mm if self.lesion else self.trunk.radius_mm


def random_carotid(rng: Generator, lateral: int) -> Carotid:
    """`lateral` is the sign of x on this side: 1 for the patient's left."""
    origin = np.array([lateral * rng.uniform(20, 28), rng.uniform(-8, -3), rng.uniform(-6, 6)])
    # The ICA leaves backwards and to the side, the ECA the opposite way.
    heading = rng.uniform(-0.1, 1.1)
    apart = np.array([lateral * np.sin(heading), np.cos(heading), 0])
    angle = np.radians(np.clip(rng.normal(47, 12), 30, 70))
    ica_slope, eca_slope = np.tan(angle * np.array([0.55, 0.45]))
    tortuosity_mm = rng.choice([0.8, 1.5, 3.0])

    def knot(height: float, out: float = 0, wander: float = 0) -> Floats:
        sway = np.clip(rng.normal(size=2), -1.5, 1.5) * wander
        return origin + out * apart + np.append(sway, height)

    ica_out, eca_out = 3 + 8 * ica_slope, -3.5 - 8 * eca_slope
    knots = [knot(-50, wander=2), knot(-28, wander=1.5), knot(-10), origin, knot(9, 9 * ica_slope)]
    knots += [knot(21, ica_out), *(knot(z, ica_out, tortuosity_mm) for z in (35, 48, 61, 75))]
    turn = heading + rng.uniform(-0.9, 0.9)  # plaque favours the bulb's outer wall
    curve = Curve.through(knots, facing=(lateral * np.sin(turn), np.cos(turn), 0))
    fork = int(np.linalg.norm(curve.points - origin, axis=1).argmin())
    cca, bulb, ica, eca = (
        (mean + sd * np.clip(rng.normal(), -1.5, 2)) / 2
        for mean, sd in ((6.8, 0.8), (7.6, 0.9), (4.8, 0.5), (4.1, 0.6))
    )
    arc = curve.arc_mm - fork * STEP_MM
    bulb = max(bulb, cca)
    trunk = Branch(
        curve, cca + (bulb - cca) * _ramp(arc, -12, 1) + (ica - bulb) * _ramp(arc, 4, 22)
    )

    knots = [knot(-3), knot(8, -8 * eca_slope), knot(20, eca_out)]
    curve = Curve.through([*knots, *(knot(z, eca_out - 1, 1.2) for z in (36, 54, 75))])
    external = Branch(curve, eca * (1 - 0.25 * _ramp(curve.arc_mm, 15, 60)))
    start = curve.points[round(rng.uniform(20, 32) / STEP_MM)]
    away = np.array([lateral * rng.uniform(-0.2, 0.6), -1, 0])
    curve = Curve.through(
        [start + out * away + (0, 0, up) for out, up in ((0, 0), (7, 5), (14, 18))]
    )
    twig = Branch(curve, rng.uniform(0.9, 1.3) * (1 - 0.4 * _ramp(curve.arc_mm, 5, 25)))

    condition = list(_CHANCES)[rng.choice(len(_CHANCES), p=list(_CHANCES.values()))]
    lesion = None if condition == "healthy" else _random_lesion(rng, condition, trunk, external)
    return Carotid(condition, trunk, fork, (external, twig), lesion)


def _random_lesion(rng: Generator, condition: Condition, trunk: Branch, eca: Branch) -> Lesion:
    healthy = trunk.radius_mm
    # The tightest point lies past the flow divider, where the ICA has a diameter of its own.
    distance, nearest = KDTree(eca.curve.points).query(trunk.curve.points)
    joined = np.flatnonzero(distance < healthy + eca.radius_mm[nearest] + 0.5)
    divider = np.split(joined, np.flatnonzero(np.diff(joined) > 1) + 1)[0][-1]
    peak = int(divider + rng.uniform(0, 3) / STEP_MM)
    arc = trunk.curve.arc_mm - peak * STEP_MM
    extent = _ramp(arc, -rng.uniform(8, 17), 0) - _ramp(arc, 0, rng.uniform(6, 12))

    distal = healthy[-1]
    radii: dict[Condition, tuple[float, float | Floats]] = {
        "plaque": (distal * (1 - rng.uniform(0, 0.75)), healthy),
        "near_occlusion": (rng.uniform(0.4, 0.6), rng.uniform(1.0, 1.3)),
        "occlusion": (0.0, 1.7),
    }
    tightest, beyond = radii[condition]
    tightest = min(tightest, healthy[peak] - 0.4)
    wall = healthy + (beyond - healthy) * (1 - extent) * (arc > 0)
    lumen = tightest + (wall - tightest) * (1 - extent)
    if condition == "occlusion":
        lumen[peak:] = 0
    calcium = tuple(
        (peak + round(rng.uniform(-6, 3) / STEP_MM), rng.uniform(-1.2, 1.2), rng.uniform(0.9, 2.4))
        for _ in range(rng.choice([0, 0, 1, 2, 3]))
    )
    return Lesion(
        peak=peak,
        extent=extent,
        wall_radius_mm=wall,
        bulge_mm=rng.uniform(0.4, 1.5) * extent,
        lumen_radius_mm=lumen,
        lumen_shift_mm=rng.uniform(0.6, 1) * np.maximum(wall - lumen, 0) * (extent > 0),
        lumen_squash=1 + rng.uniform(0, 0.15) * extent,
        core_share=rng.uniform(0, 0.8),
        calcium=calcium,
    )


def _ramp(x: Floats, start: float, end: float) -> Floats:
    """Rises smoothly from 0 at `start` to 1 at `end`."""
    return (1 - np.cos(np.pi * np.clip((x - start) / (end - start), 0, 1))) / 2
