"""Regular grids in LPS millimetres, and smooth noise that does not depend on the grid."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import map_coordinates

from model.scans.points import Floats

Box = tuple[slice, slice, slice]

_LATTICE = 32  # random values along each axis, after which noise repeats
_SPLINE_SD = 0.332  # of a cubic B-spline through unit normal values, in three dimensions


@dataclass(frozen=True, eq=False)
class Grid:
    """The centres of the voxels along each axis. Arrays on it are indexed [z, y, x]."""

    x: Floats
    y: Floats
    z: Floats

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.z), len(self.y), len(self.x)

    @property
    def spacing_xyz_mm(self) -> Floats:
        return np.array([axis[1] - axis[0] for axis in (self.x, self.y, self.z)])

    @property
    def affine(self) -> NDArray[np.float64]:
        affine = np.diag([*self.spacing_xyz_mm, 1.0])
        affine[:3, 3] = self.x[0], self.y[0], self.z[0]
        return affine

    def __getitem__(self, box: Box) -> "Grid":
        return Grid(self.x[box[2]], self.y[box[1]], self.z[box[0]])

    def doubled(self, offsets_xyz_mm: Floats) -> "Grid":
        """Two points along each axis in place of each centre, this far to either side of it."""
        axes = zip((self.x, self.y, self.z), offsets_xyz_mm, strict=True)
        return Grid(*(np.add.outer(axis, [-offset, offset]).ravel() for axis, offset in axes))

    def box(self, low: Floats, high: Floats) -> Box:
        """The voxels between two corners, as an index."""
        x, y, z = (
            slice(*axis.searchsorted(ends).tolist())
            for axis, *ends in zip((self.x, self.y, self.z), low, high, strict=True)
        )
        return z, y, x

    def reaches(self, low: Floats, high: Floats) -> NDArray[np.bool_]:
        """For each pair of corners [..., 3], whether the grid overlaps the box between them."""
        if not all(self.shape):
            return np.zeros(np.shape(low)[:-1], bool)
        first, last = (self.x[0], self.y[0], self.z[0]), (self.x[-1], self.y[-1], self.z[-1])
        return np.asarray(((high >= first) & (low <= last)).all(axis=-1))

    def offsets_from(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        """The x, y and z of every voxel relative to a point, as arrays that broadcast."""
        axes = zip((self.x, self.y, self.z), point, strict=True)
        x, y, z = ((axis - at).astype(np.float32) for axis, at in axes)
        return x, y[:, None], z[:, None, None]


class Noise:
    """Smooth noise with a standard deviation of 1, whose features are about `grain_mm` wide."""

    def __init__(self, rng: Generator, grain_xyz_mm: ArrayLike) -> None:
        self._grain_mm = np.broadcast_to(grain_xyz_mm, 3)
        self._lattice = rng.standard_normal((_LATTICE,) * 3, np.float32) / _SPLINE_SD

    def on(self, grid: Grid) -> NDArray[np.float32]:
        axes = zip((grid.x, grid.y, grid.z), self._grain_mm, strict=True)
        x, y, z = (_spline_weights(axis / grain) for axis, grain in axes)
        planes = (z @ self._lattice.reshape(_LATTICE, -1)).reshape(-1, _LATTICE, _LATTICE)
        return ((y @ planes).reshape(-1, _LATTICE) @ x.T).reshape(grid.shape)

    def at(self, points: Floats) -> Floats:
        where = (points / self._grain_mm).T[::-1]
        return map_coordinates(self._lattice, where, prefilter=False, mode="grid-wrap")


def _spline_weights(positions: Floats) -> NDArray[np.float32]:
    away = np.abs(
        (positions[:, None] - np.arange(_LATTICE) + _LATTICE / 2) % _LATTICE - _LATTICE / 2
    )
    weights = (np.maximum(2 - away, 0) ** 3 - 4 * np.maximum(1 - away, 0) ** 3) / 6
    return weights.astype(np.float32)
