"""The course and healthy size of the aortic arch and the carotids. Nothing here is a voxel.

CCA, ICA and ECA are the common, internal and external carotid artery. Sizes spread more widely than
the published adult means: CCA 6.8 ± 0.8 mm, bulb 7.6 ± 1.0, distal ICA 4.7 ± 0.5, ECA 4.1 ± 0.6.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from model.phantom.anatomy.drawing import on_side
from model.phantom.anatomy.posture import SKULL_BASE_Z, Posture
from model.phantom.curves import STEP_MM, Curve, ramp, spline
from model.scans.points import Floats

Course = Literal["straight", "tortuous", "kinked", "coiled", "retropharyngeal"]

_COURSES: dict[Course, float] = {
    "straight": 0.22,
    "tortuous": 0.28,
    "kinked": 0.33,
    "coiled": 0.08,
    "retropharyngeal": 0.09,
}
_LATERAL_ECA_SHARE = 0.12
_KINKED_CCA_SHARE = 0.4
_ECA_LABELLED_MM = 45  # beyond its origin; the rest, and its branches, are other arteries
_ECA_BEGINS_MM = 8  # below the fork, inside the CCA
_TRIES_OF_A_COURSE = 40  # a head may be turned so far that some course never fits
_SMOOTHING_MM = 2.2  # keeps a bend wider than the artery


@dataclass(frozen=True, eq=False)
class Arch:
    """Rows of x, y, z and radius, in the straight body."""

    aorta: Floats
    brachiocephalic: Floats  # it ends where the right carotid begins
    left_carotid_origin: Floats
    left_subclavian_origin: Floats

    @classmethod
    def random(cls, rng: Generator) -> "Arch":
        radius, z = rng.uniform(11.5, 17), rng.uniform(-142, -108)
        knots = [(-10, -44, -70), (-13, -48, -22), (-2, -42, -4), (14, -24, 0), (25, 2, -8)]
        knots += [(25, 16, -35), (20, 14, -90)]
        points = np.add(knots, (rng.normal(0, 4), rng.normal(0, 4), z)) + rng.normal(0, 2, (7, 3))
        aorta = np.column_stack([points, radius * np.linspace(1.15, 0.85, 7)])
        end = rng.uniform((-24, -40, z + 24), (-7, -20, z + 52))
        middle = (points[2] + end) / 2 + rng.normal(0, 2, 3) + (3, -4, 0)
        trunk = np.column_stack([[points[2], middle, end], rng.uniform(5, 7.5) * np.ones(3)])
        bovine = rng.random() < 0.2  # the left carotid shares the trunk's origin
        left = (trunk[0] + trunk[1]) / 2 if bovine else 0.45 * aorta[2] + 0.55 * aorta[3]
        return cls(aorta, trunk, left, 0.65 * aorta[3] + 0.35 * aorta[4])


@dataclass(frozen=True, eq=False)
class Artery:
    curve: Curve  # in the patient
    radius_mm: Floats  # for each sample, before any disease
    labelled: slice  # the samples that count as carotid


@dataclass(frozen=True, eq=False)
class Carotid:
    side: int
    course: Course
    trunk: Artery  # the CCA and ICA, from the arch into the skull
    external: Artery
    fork: int  # the trunk's sample where the ECA's axis leaves it
    divider: int  # the last of the trunk's samples whose lumen is joined to the ECA's

    @property
    def distance_mm(self) -> Floats:
        """Of each of the trunk's samples, from the fork."""
        return self.trunk.curve.arc_mm - self.fork * STEP_MM


def random_carotid(
    rng: Generator, side: int, fork_z: float, arch: Arch, posture: Posture
) -> Carotid:
    """Draws again until the ICA stays clear of itself and of the ECA."""
    course = list(_COURSES)[rng.choice(len(_COURSES), p=list(_COURSES.values()))]
    origin = on_side(side, arch.left_carotid_origin if side > 0 else arch.brachiocephalic[-1])
    lateral_eca = rng.random() < _LATERAL_ECA_SHARE
    for _ in range(_TRIES_OF_A_COURSE):
        fork = np.array([rng.uniform(19, 34), rng.uniform(-13, 2), fork_z + rng.normal(0, 4)])
        if course == "retropharyngeal":
            fork[:2] = rng.uniform(11, 24), rng.uniform(-8, -3)
        # The ICA usually leaves backwards and to the side, and the ECA the opposite way.
        bearing = rng.uniform(-2, -0.5) if lateral_eca else rng.uniform(-0.4, 1.5)
        apart = np.array([np.sin(bearing), np.cos(bearing), 0]) * rng.triangular(6, 8, 22)
        share = rng.uniform(0.3, 0.75)
        trunk = [*_common(rng, origin[:3], fork), *_internal(rng, course, fork, apart * share)]
        external = _external(rng, fork, apart * (share - 1))
        inner, outer = (_placed(knots, side, posture) for knots in (trunk, external))
        marks = posture.place(on_side(side, [fork, trunk[-4]]))
        if carotid := _sized(rng, side, course, inner, outer, marks, origin[3]):
            return carotid
    return random_carotid(rng, side, fork_z, arch, posture)


def _common(rng: Generator, origin: Floats, fork: Floats) -> list[Floats]:
    """Up to the fork. A goitre or age may displace it, or make it wind in the root of the neck."""
    sway = rng.choice([1.5, 3.5, 6], p=[0.35, 0.4, 0.25])
    root = np.array([rng.uniform(15, 33), rng.uniform(-36, -8), max(origin[2] + 24, -72)])
    chest = [(origin + root) / 2 + rng.normal(0, (3, 6, 1))] * int(root[2] - origin[2] > 30)
    top = fork + np.append(rng.normal(0, 1.2, 2), -16)
    count = max(1, round((top[2] - root[2]) / 22))
    between = np.linspace(root, top, count, endpoint=False)
    between += rng.normal(0, (sway, sway, 1), (count, 3))
    between[:, 0] = np.maximum(between[:, 0], 14)  # beside the trachea
    own = rng.spawn(1)[0]
    if own.random() < _KINKED_CCA_SHARE and top[2] - root[2] > 25:
        return [origin, *_kink(own, between[0]), *between[1:], top, fork]
    return [origin, *chest, *between, top, fork]


def _kink(rng: Generator, root: Floats) -> list[Floats]:
    """A lengthened CCA runs nearly level for a stretch, mostly forwards or to the side."""
    turn = rng.uniform(-2.4, 0.7)
    reach = rng.uniform(6, 14) * np.array([np.cos(turn), np.sin(turn), 0])
    rise = rng.uniform(1, 5)
    steps = ((-1, -rise - 8), (-0.6, -rise), (0.5, rise), (0.6, rise + 7))
    return [root + share * reach + (0, 0, z) for share, z in steps]


def _internal(rng: Generator, course: Course, fork: Floats, apart: Floats) -> list[Floats]:
    """From the bulb to the skull base, and on through the petrous bone to the siphon."""
    bulb = [fork + 0.62 * apart + (0, 0, 9), fork + apart + (0, 0, 20)]
    entry = np.array([rng.uniform(23, 31), rng.uniform(-9, -1), SKULL_BASE_Z - 2])
    count = max(1, round((entry[2] - bulb[1][2]) / 14) - 1)
    neck = np.linspace(bulb[1], entry, count + 2)[1:-1]
    sway = rng.uniform(3.5, 7.5) if course == "tortuous" else rng.uniform(0.5, 2.5)
    neck += rng.normal(0, (sway, sway, 1), (count, 3))
    at, turn = int(rng.integers(count)), rng.uniform(0, 2 * np.pi)
    out, up = np.array([np.cos(turn), np.sin(turn), 0]), np.array([0, 0, 1])
    detour = [neck[at]]
    if course == "kinked":  # it runs sideways, or even downwards, and then on
        reach = rng.uniform(5, 14) * out
        drop = rng.uniform(-4, 5) * up
        detour = [neck[at] - reach - 5 * up, neck[at] - 0.7 * reach + drop, neck[at]]
        detour += [neck[at] + 0.7 * reach - drop, neck[at] + reach + 5 * up]
    elif course == "coiled":
        angle = np.linspace(0, 2 * np.pi, 9)[:, None]
        pitch = np.cross(out, up) * rng.uniform(8, 12) * (angle / (2 * np.pi) - 0.5)
        loop = (1 - np.cos(angle)) * out + np.sin(angle) * up
        detour = list(neck[at] + rng.uniform(5.5, 8.5) * loop + pitch)
    elif course == "retropharyngeal":
        detour = [np.array([rng.uniform(5, 12), rng.uniform(-7, -3), neck[at, 2]])]
    skull = entry + np.array([(0, 0, 0), (-1, -1, 9), (-9, -9, 14), (-15, -16, 22), (-14, -26, 30)])
    return [*bulb, *neck[:at], *detour, *neck[at + 1 :], *skull]


def _external(rng: Generator, fork: Floats, apart: Floats) -> list[Floats]:
    """Up behind the jaw's ramus, where it ends in the parotid gland."""
    start = [fork - (0, 0, _ECA_BEGINS_MM), fork + 0.1 * apart, fork + 0.65 * apart + (0, 0, 9)]
    start.append(fork + apart + (0, 0, 20))
    end = rng.uniform((38, -16, SKULL_BASE_Z - 8), (50, -6, SKULL_BASE_Z + 5))
    rest = np.linspace(start[-1], end, 5)[1:]
    rest[:-1] += rng.normal(0, rng.uniform(1, 4), (3, 3)) * (1, 1, 0.3) + (-2, -3, 0)
    return [*start, *rest]


def _placed(knots: list[Floats], side: int, posture: Posture) -> Curve:
    """Keeps in front of the spine, and bends no more sharply than an artery can."""
    line = spline(knots, 1)
    spine_front = np.interp(np.abs(line[:, 0]), (10, 16, 25, 34), (-1, 2, 4, 22))
    line[:, 1] = np.minimum(line[:, 1], spine_front)
    line = gaussian_filter1d(line, _SMOOTHING_MM, axis=0, mode="nearest")
    return Curve.through(posture.place(on_side(side, line[::2])))


def _sized(
    rng: Generator,
    side: int,
    course: Course,
    trunk: Curve,
    external: Curve,
    marks: Floats,
    parent_radius_mm: float,
) -> Carotid | None:
    """`marks` are the fork, and the ICA's bend in the skull. None if two lumens would cross."""
    fork, bend = map(trunk.nearest, marks)
    size = rng.uniform(0.82, 1.15) / 2
    cca, ica, eca = size * rng.uniform((5.8, 4.1, 3.2), (7.9, 5.6, 5.2))
    bulb = max(cca * rng.uniform(0.9, 1.3), ica * 1.15)
    arc = trunk.arc_mm - fork * STEP_MM
    radius = cca + (bulb - cca) * ramp(arc, -12, 1)
    radius += (ica - bulb) * ramp(arc, rng.uniform(3, 8), rng.uniform(16, 24))
    radius *= 1 + rng.uniform(0, 0.45) * ramp(trunk.arc_mm, parent_radius_mm + 25, 0)
    along = external.arc_mm - _ECA_BEGINS_MM
    taper = np.interp(along, (-_ECA_BEGINS_MM, 0, 14, 40, 75), (0.5, 1.2, 1, 0.8, 0.6))
    eca_radius = eca * taper

    every = slice(None, None, 5)
    apart, nearest = KDTree(external.points[every]).query(trunk.points[every])
    joined = np.flatnonzero(apart < radius[every] + eca_radius[every][nearest] + 0.4) * 5
    close = KDTree(trunk.points[every]).query_pairs(2 * ica + 1, output_type="ndarray") * 5
    crosses_itself = (np.ptp(close, axis=1) * STEP_MM > 4 * ica + 4).any()
    crosses_midline = (side * (trunk.points[fork:bend, 0] - trunk.points[-1, 0]) < -12).any()
    if arc[joined[-1]] > 19 or crosses_itself or crosses_midline:
        return None
    return Carotid(
        side,
        course,
        Artery(trunk, radius, slice(round(parent_radius_mm / STEP_MM), bend)),
        Artery(
            external, eca_radius, slice(0, round((_ECA_BEGINS_MM + _ECA_LABELLED_MM) / STEP_MM))
        ),
        fork,
        int(joined[-1]),
    )
