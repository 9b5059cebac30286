"""A patient's size and how they lie: from the straight, average body to LPS millimetres."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from model.phantom.curves import ramp
from model.scans.points import Floats

SKULL_BASE_Z = 72.0
_HEAD_PIVOT = np.array([0, 12, SKULL_BASE_Z])


@dataclass(frozen=True, eq=False)
class Posture:
    scale: Floats
    head_turn: Floats  # a rotation vector: nodding, tilting and turning
    kyphosis_mm: float  # how far the chest's spine lies behind the neck's
    lordosis_mm: float
    lean: Floats  # of the whole body, sideways and backwards, for each millimetre up

    @classmethod
    def random(cls, rng: Generator) -> "Posture":
        degrees = rng.normal(0, (9, 3, 6)) * rng.choice([1, 2], p=[0.8, 0.2])
        return cls(
            rng.uniform(0.9, 1.15) * rng.uniform((0.92, 0.92, 0.88), (1.1, 1.1, 1.15)),
            np.radians(degrees.clip(-25, 25)),
            rng.uniform(5, 65),
            rng.uniform(-3, 9),
            rng.normal(0, (0.04, 0.09)),
        )

    def place(self, points: ArrayLike, head: bool = False) -> Floats:
        """The neck takes up the head's turn gradually; what belongs to the `head` takes it all."""
        points = np.atleast_2d(np.asarray(points, float))
        z = np.full(len(points), SKULL_BASE_Z) if head else points[:, 2]
        turn = Rotation.from_rotvec(np.outer(ramp(z, -10, SKULL_BASE_Z), self.head_turn))
        placed = turn.apply(points - _HEAD_PIVOT) + _HEAD_PIVOT
        placed[:, 1] += self.kyphosis_mm * ramp(z, 15, -150) + self.lordosis_mm * ramp(z, 0, 80)
        placed[:, :2] += placed[:, 2:] * self.lean
        return placed * self.scale

    def axes_at(self, point: Floats, head: bool = False) -> Floats:
        """What the three unit steps from a point become, as columns."""
        placed = self.place(point + np.vstack([np.zeros(3), np.eye(3)]), head)
        return (placed[1:] - placed[0]).T
