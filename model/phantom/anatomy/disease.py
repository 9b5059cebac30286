"""Plaque, stenosis, ulcers and stents along a carotid, as the shape of each cross-section."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.random import Generator

from model.phantom.anatomy.carotids import Artery, Carotid
from model.phantom.curves import STEP_MM, ramp
from model.phantom.grid import Noise
from model.scans.points import Floats

Condition = Literal["healthy", "plaque", "near_occlusion", "occlusion"]

_CHANCES: dict[Condition, float] = {
    "healthy": 0.25,
    "plaque": 0.63,
    "near_occlusion": 0.06,
    "occlusion": 0.06,
}
_NARROWEST_GRADED_MM = 0.55  # a radius: below it, the ICA would collapse


@dataclass(eq=False)
class Walls:
    """An artery's sections. Each array holds a value for each of its samples.

    The lumen is an ellipse inside a circle, and what lies between them is plaque. Both are moved
    along one direction, at `angle` from the curve's `u`.
    """

    outer_mm: Floats  # the circle's radius
    outer_shift_mm: Floats  # towards the plaque, where the artery has grown outwards
    narrow_mm: Floats  # the lumen's half-width along that direction
    wide_mm: Floats  # and across it
    lumen_shift_mm: Floats  # away from the plaque
    angle: Floats
    extent: Floats  # 1 at a lesion's peak, falling to 0 at its ends
    calcified: Floats  # roughly the share of the plaque that is calcium
    ring_mm: Floats  # the thickness of a calcified shell just inside the circle
    ulcers: list[tuple[Floats, float]] = field(default_factory=list)  # centre and radius
    stent: slice | None = None

    @classmethod
    def healthy(cls, artery: Artery) -> "Walls":
        outer, narrow, wide = np.tile(artery.radius_mm, (3, 1))
        outer_shift, lumen_shift, angle, extent, calcified, ring = np.zeros((6, len(outer)))
        return cls(outer, outer_shift, narrow, wide, lumen_shift, angle, extent, calcified, ring)

    def toward_plaque(self, artery: Artery, at: int) -> Floats:
        return (
            np.cos(self.angle[at]) * artery.curve.u[at]
            + np.sin(self.angle[at]) * artery.curve.v[at]
        )

    def lumen_centre(self, artery: Artery, at: int) -> Floats:
        return artery.curve.points[at] - self.lumen_shift_mm[at] * self.toward_plaque(artery, at)


@dataclass(frozen=True, eq=False)
class Disease:
    condition: Condition
    trunk: Walls
    external: Walls
    peak: int | None  # the trunk's sample where the main lesion is tightest
    wall_mm: float  # the healthy wall's thickness
    pattern: Noise  # where calcium lies
    texture: Noise  # of the plaque's outline and attenuation


def random_disease(rng: Generator, carotid: Carotid) -> Disease:
    condition = list(_CHANCES)[rng.choice(len(_CHANCES), p=list(_CHANCES.values()))]
    trunk, external = Walls.healthy(carotid.trunk), Walls.healthy(carotid.external)
    peak = None
    if condition != "healthy":
        peak = _main_lesion(rng, condition, carotid, trunk)
        for _ in range(rng.choice(4, p=[0.35, 0.35, 0.2, 0.1])):
            _minor_lesion(rng, carotid, trunk)
        if rng.random() < 0.25:
            at = round(rng.uniform(14, 26) / STEP_MM)
            _add_lesion(rng, external, at, external.narrow_mm[at] * rng.uniform(0.45, 0.9), 0.6)
    pattern = Noise(rng, rng.uniform(1.6, 4.5) * np.array([1, 1, 1.5]))
    return Disease(condition, trunk, external, peak, rng.uniform(0.4, 1), pattern, Noise(rng, 3))


def _main_lesion(rng: Generator, condition: Condition, carotid: Carotid, walls: Walls) -> int:
    """A stenosis lies clear of the fork, where the lumen has a diameter of its own."""
    healthy, distance = carotid.trunk.radius_mm, carotid.distance_mm
    peak = carotid.divider + round(rng.triangular(0, 1, 14) / STEP_MM)
    if condition != "plaque":
        occluded = condition == "occlusion"
        collapsed = 1.7 if occluded else rng.uniform(0.9, 1.35)
        share = ramp(distance - distance[peak], 2, 14)
        for radius in (walls.outer_mm, walls.narrow_mm, walls.wide_mm):
            radius += (collapsed - radius) * share
        _add_lesion(rng, walls, peak, rng.uniform(0.35, 0.55))
        if occluded:
            for radius in (walls.narrow_mm, walls.wide_mm):
                radius *= np.sqrt(ramp(distance - distance[peak], 0, -4))
        return peak

    kind = rng.choice(["bulb", "internal", "common", "stent"], p=[0.22, 0.63, 0.08, 0.07])
    narrow = max(healthy[-1] * (1 - rng.uniform(0, 0.8)), _NARROWEST_GRADED_MM)
    if kind == "bulb":  # it fills the bulb, and narrows nothing by NASCET's measure
        peak = carotid.fork + round(rng.uniform(-6, 6) / STEP_MM)
        narrow = rng.uniform(healthy[-1], max(healthy[-1], healthy[peak] - 0.3))
    elif kind == "common":
        peak = carotid.fork - round(rng.uniform(13, 28) / STEP_MM)
    elif kind == "stent":
        narrow = healthy[-1] * rng.uniform(0.75, 1)
        walls.stent = slice(peak - round(rng.uniform(14, 24) / STEP_MM), peak + round(14 / STEP_MM))
    _add_lesion(rng, walls, peak, narrow)
    if kind != "stent" and rng.random() < 0.15:
        at = peak - round(rng.uniform(3, 5) / STEP_MM)
        size = rng.uniform(0.8, 1.5)
        rim = (walls.narrow_mm[at] + 0.5 * size) * walls.toward_plaque(carotid.trunk, at)
        walls.ulcers.append((walls.lumen_centre(carotid.trunk, at) + rim, size))
    return peak


def _minor_lesion(rng: Generator, carotid: Carotid, walls: Walls) -> None:
    """Plaque in the CCA or at the fork, which leaves the lumen wider than the distal ICA."""
    below_mm = rng.uniform(-4, 22) if rng.random() < 0.7 else rng.uniform(22, 90)
    at = max(carotid.fork - round(below_mm / STEP_MM), carotid.trunk.labelled.start + 80)
    healthy = carotid.trunk.radius_mm
    narrow = max(healthy[at] - rng.uniform(0.1, 0.8), healthy[-1])
    _add_lesion(rng, walls, at, narrow, rng.uniform(0.3, 0.8))


def _add_lesion(rng: Generator, walls: Walls, peak: int, narrow_mm: float, size: float = 1) -> None:
    """Narrows the lumen to this half-width at `peak`. It stops short of any earlier lesion."""
    arc = (np.arange(len(walls.extent)) - peak) * STEP_MM
    taken = arc[walls.extent > 0]
    below = min(size * rng.uniform(6, 18), -taken[taken <= 0].max(initial=-np.inf))
    above = min(size * rng.uniform(5, 13), taken[taken >= 0].min(initial=np.inf))
    if min(below, above) < 2:
        return
    level = rng.uniform(0.05, 0.35)  # the share of its length over which it is tightest
    extent = ramp(arc, -below, -level * below) - ramp(arc, level * above, above)
    radius, within = walls.outer_mm.copy(), extent > 0
    slit = rng.uniform(1.5, 3) if rng.random() < 0.22 else rng.uniform(1, 1.3)
    narrow = radius + (np.minimum(narrow_mm, radius) - radius) * extent
    wide = radius + (np.minimum(narrow_mm * slit, radius) - radius) * extent
    eccentric = rng.uniform(0.6, 1) if rng.random() < 0.75 else rng.uniform(0, 0.6)
    bulge = rng.uniform(0.4, 2.2) * extent / 2
    kind = rng.choice(["soft", "mixed", "calcified", "ring"], p=[0.25, 0.33, 0.2, 0.22])
    calcified = {"soft": 0, "mixed": rng.uniform(0.1, 0.5), "ring": rng.uniform(0, 0.4)}
    changes = (
        (walls.outer_mm, radius + bulge),
        (walls.outer_shift_mm, bulge * eccentric),
        (walls.narrow_mm, narrow),
        (walls.wide_mm, wide),
        (
            walls.lumen_shift_mm,
            eccentric * np.minimum(radius - narrow, np.sqrt(radius**2 - wide**2 + 1e-9)),
        ),
        (walls.angle, rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.05) * arc),
        (walls.extent, extent),
        (walls.calcified, calcified.get(kind, rng.uniform(0.5, 1))),
        (walls.ring_mm, rng.uniform(0.7, 1.8) * (kind == "ring")),
    )
    for values, new in changes:
        np.copyto(values, new, where=within)
