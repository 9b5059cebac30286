"""Painting irregular solids onto a grid, at places in the straight body.

Every method draws the same random numbers whatever the grid, so a seed gives one patient in any
field of view.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from model.phantom import solids
from model.phantom.anatomy.posture import Posture
from model.phantom.curves import spline
from model.phantom.grid import Grid, Noise
from model.phantom.solids import NOTHING, Solid
from model.scans.points import Floats, unit

AIR_HU = -1000
SIDES = (1, -1)  # the sign of x on the patient's left, then right
OTHER_ARTERY, VEIN = 2, 3  # the labels of the large vessels that a carotid is confused with
_MARGIN_MM = 3  # room around a solid for its soft edge and its wall


@dataclass(frozen=True)
class Attenuation:
    """One patient's tissues, at one moment of the contrast's passage."""

    artery: float
    vein: float
    fat: float
    muscle: float
    cortex: float
    marrow: float

    @classmethod
    def random(cls, rng: Generator) -> "Attenuation":
        artery = np.exp(rng.triangular(np.log(150), np.log(380), np.log(700)))
        # The later the phase, the dimmer the arteries and the more alike the veins.
        late = rng.random() < (0.33 if artery > 260 else 0.7)
        vein = artery * (rng.uniform(0.8, 1.15) if late else rng.triangular(0.15, 0.65, 0.85))
        fat, muscle = rng.uniform((-125, 35), (-45, 85))
        return cls(artery, max(vein, 55), fat, muscle, rng.uniform(600, 1700), rng.uniform(90, 450))


class Drawing:
    """`hu` starts as air. `edge_mm` is the width over which a solid fades out."""

    def __init__(
        self, rng: Generator, grid: Grid, edge_mm: float, posture: Posture, tissue: Attenuation
    ) -> None:
        self.rng, self.grid, self.edge_mm = rng, grid, edge_mm
        self.posture, self.tissue = posture, tissue
        self.hu = np.full(grid.shape, AIR_HU, np.float32)
        self.look_alikes = np.zeros(grid.shape, np.uint8)
        self.lumps = Noise(rng, rng.uniform(4, 8)).on(grid).clip(-2.5, 2.5)
        self.grain = Noise(rng, rng.uniform(1.1, 2.4)).on(grid)

    def blob(
        self,
        centre: ArrayLike,
        radii: ArrayLike,
        *,
        vary: float = 0.2,
        degrees: ArrayLike = (0, 0, 0),
        rough_mm: float = 0.6,
        head: bool = False,
        drum: bool = False,
    ) -> Solid:
        """An ellipsoid, turned about x, y and z. `vary` is the share by which it may differ."""
        shift, stretch, tilt = self.rng.uniform(-vary, vary, (3, 3))
        rough_mm *= self.rng.uniform(-1.5, 1.5)
        radii = np.multiply(radii, 1 + stretch)
        centre = np.add(centre, shift * np.minimum(radii, 12))
        turn = Rotation.from_rotvec(np.radians(degrees) + tilt).as_matrix()
        axes = self.posture.axes_at(centre, head) @ turn
        lengths = np.linalg.norm(axes, axis=0)
        solid = solids.ellipsoid(
            self.grid,
            self.posture.place(centre, head)[0],
            radii * lengths,
            np.linalg.inv(axes / lengths).T,
            _MARGIN_MM + 2 * abs(rough_mm),
            drum,
        )
        return self._roughened(solid, rough_mm)

    def course(self, knots: ArrayLike, sway_mm: float = 1.5, head: bool = False) -> Floats:
        """Rows of x, y, z and radius in the straight body, varied and placed in the patient."""
        knots = np.array(knots, float)
        points = knots[:, :3] + self.rng.normal(0, sway_mm, (len(knots), 3))
        radii = knots[:, 3] * self.rng.uniform(0.8, 1.2) * self.rng.uniform(0.92, 1.08, len(knots))
        return np.column_stack([self.posture.place(points, head), radii])

    def wander(
        self, start: Floats, heading: ArrayLike, length_mm: float, radius_mm: float, turn: float
    ) -> Floats:
        """A tapering course from a point in the patient, which changes its heading at random."""
        points, heading = [start[:3]], unit(np.asarray(heading, float))
        for change in self.rng.normal(0, turn, (max(2, round(length_mm / 7)), 3)):
            points.append(points[-1] + 7 * heading)
            heading = unit(heading + change)
        return np.column_stack([points, np.linspace(1, 0.6, len(points)) * radius_mm])

    def tube(self, course: Floats, rough_mm: float = 0, squeeze: ArrayLike | None = None) -> Solid:
        """`course` lies in the patient. See `solids.tube` for `squeeze`."""
        rough_mm *= self.rng.uniform(-1.5, 1.5)
        widest = course[:, 3].max()
        slack = widest + 10
        if not self.grid.reaches(course[:, :3].min(0) - slack, course[:, :3].max(0) + slack):
            return NOTHING
        line = spline(course, np.clip(1.2 * widest, 2.5, 10))
        solid = solids.tube(
            self.grid,
            line[:, :3],
            line[:, 3].clip(min=0.2),
            _MARGIN_MM + 2 * abs(rough_mm),
            None if squeeze is None else np.asarray(squeeze, float),
        )
        return self._roughened(solid, rough_mm)

    def everywhere(self, distance_mm: Floats) -> Solid:
        z, y, x = (slice(0, side) for side in self.grid.shape)
        return Solid((z, y, x), distance_mm.astype(np.float32, copy=False))

    def patchy(self, solid: Solid, share: float) -> Solid:
        """Parts of a solid: none at a `share` of 0, and all of it at 1."""
        pattern = 0.8 * self.lumps[solid.box] + 0.5 * self.grain[solid.box]
        return Solid(solid.box, np.maximum(solid.distance_mm, pattern - (5 * share - 2.5)))

    def fill(self, solid: Solid, hu: float | Floats, lumpy: float = 0, grainy: float = 0) -> None:
        """`hu` is one value or one for each slice. The others are its spread, coarse and fine."""
        box, inside = solid.box, solid.distance_mm < self.edge_mm / 2
        if not inside.any():
            return
        value = hu
        if isinstance(hu, np.ndarray):
            value = np.broadcast_to(hu[box[0], None, None], inside.shape)[inside]
        for spread, noise in ((lumpy, self.lumps), (grainy, self.grain)):
            if spread:
                value = value + np.float32(spread) * noise[box][inside]
        share = np.minimum(0.5 - solid.distance_mm[inside] / np.float32(self.edge_mm), 1)
        before = self.hu[box][inside]
        self.hu[box][inside] = before + share * (value - before)

    def label(self, solid: Solid, value: int) -> None:
        self.look_alikes[solid.box][solid.distance_mm < 0] = value

    def muscle(self, solid: Solid) -> None:
        """With a plane of fat around it, which may be too thin to see."""
        self.fill(solid.grown(self.rng.uniform(-1, 1.5)), self.tissue.fat * 0.6, grainy=12)
        self.fill(solid, self.tissue.muscle + self.rng.normal(0, 6), 3, self.rng.uniform(0, 9))

    def bone(self, parts: Sequence[Solid], cortex_mm: float = 1.2) -> None:
        solid, tissue = solids.union(parts), self.tissue
        cortex, marrow, thickness = self.rng.uniform(0.6, 1.35, 3)
        self.fill(solid, tissue.cortex * cortex, lumpy=tissue.cortex * cortex * 0.16)
        spread = self.rng.uniform(15, 90, 2)
        self.fill(solid.grown(-cortex_mm * thickness), tissue.marrow * marrow, *spread)

    def _roughened(self, solid: Solid, rough_mm: float) -> Solid:
        if not rough_mm:
            return solid
        return Solid(solid.box, solid.distance_mm + np.float32(rough_mm) * self.lumps[solid.box])


def on_side(side: int, rows: ArrayLike) -> Floats:
    """Points, or rows that begin with one, moved from the left to that side."""
    rows = np.array(rows, float)
    rows[..., 0] *= side
    return rows
