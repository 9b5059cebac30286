"""Smooth curves, and the coordinates of the voxels around one. Points are (x, y, z)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import CubicSpline

from model.phantom.grid import Grid
from model.scans.points import Floats, arc_mm, unit

STEP_MM = 0.1  # between the samples of a Curve
_PIECE = 20  # samples of a curve that are searched at a time
_BEND_MARGIN_MM = 0.6  # how far a piece may bow out of the box around its two end sections


def spline(knots: ArrayLike, step_mm: float) -> Floats:
    """Evenly spaced points on a smooth line through `knots`. Further columns are carried along."""
    knots = np.asarray(knots, float)
    chords = arc_mm(knots[:, :3])
    through = CubicSpline(chords, knots, bc_type="natural")
    dense = np.linspace(0, chords[-1], int(chords[-1] / step_mm) + 2)
    arc = arc_mm(through(dense)[:, :3])
    return through(np.interp(np.arange(0, arc[-1] + step_mm / 2, step_mm), arc, dense))


def ramp(x: ArrayLike, start: float, end: float) -> Floats:
    """Rises smoothly from 0 at `start` to 1 at `end`."""
    return (1 - np.cos(np.pi * np.clip((np.asarray(x) - start) / (end - start), 0, 1))) / 2


@dataclass(frozen=True, eq=False)
class Curve:
    """Samples `STEP_MM` apart, each with its tangent and two unit vectors across the curve."""

    points: Floats
    tangent: Floats
    u: Floats
    v: Floats

    @classmethod
    def through(cls, knots: ArrayLike) -> "Curve":
        """`u` is carried along without twisting, however the curve turns."""
        points = spline(knots, STEP_MM)
        tangent = unit(np.gradient(points, axis=0))
        carried = [np.eye(3)[np.abs(tangent[0]).argmin()]]
        for ahead in tangent[::_PIECE]:
            carried.append(unit(carried[-1] - ahead * (ahead @ carried[-1])))
        v = unit(np.cross(tangent, np.repeat(carried[1:], _PIECE, axis=0)[: len(points)]))
        return cls(points, tangent, np.cross(v, tangent), v)

    @property
    def arc_mm(self) -> Floats:
        return np.arange(len(self.points)) * STEP_MM

    def nearest(self, point: Floats) -> int:
        return int(np.linalg.norm(self.points - point, axis=1).argmin())


@dataclass(frozen=True, eq=False)
class Sections:
    """Voxels near a curve: the sample whose normal plane each lies in, and where in that plane."""

    flat_index: NDArray[np.intp]
    points: Floats
    sample: NDArray[np.intp]
    u_mm: Floats
    v_mm: Floats


def sections(curve: Curve, reach_mm: Floats, grid: Grid) -> Sections:
    """The voxels within `reach_mm` (one value for each sample) of the curve."""
    last = len(curve.points) - 1
    pieces = np.array([(start, min(start + _PIECE, last)) for start in range(0, last, _PIECE)])
    ends, normals = curve.points[pieces], curve.tangent[pieces]
    reach = np.maximum.reduceat(reach_mm[:last], pieces[:, 0])
    disc = reach[:, None, None] * np.sqrt(np.maximum(1 - normals**2, 0)) + _BEND_MARGIN_MM
    low, high = (ends - disc).min(axis=1), (ends + disc).max(axis=1)
    found = [[np.empty(0, np.intp)] * 4]
    for piece in np.flatnonzero(grid.reaches(low, high)):
        box, (start, end) = grid.box(low[piece], high[piece]), pieces[piece]
        first, second = (grid[box].offsets_from(point) for point in ends[piece])
        past_start, past_end = (
            z * n[2] + y * n[1] + x * n[0]
            for (x, y, z), n in zip((first, second), normals[piece].astype("f4"), strict=True)
        )
        x, y, z = first
        close = z * z + y * y + x * x < (reach[piece] + 0.3) ** 2 + (_PIECE * STEP_MM + 1) ** 2
        between = np.nonzero((past_start >= 0) & (past_end < 0) & close)
        share = past_start[between] / (past_start[between] - past_end[between])
        index = [i + part.start for i, part in zip(between, box, strict=True)]
        found.append([*index, np.rint(start + share * (end - start)).astype(np.intp)])
    k, j, i, sample = (np.concatenate(column) for column in zip(*found, strict=True))
    points = np.column_stack([grid.x[i], grid.y[j], grid.z[k]])
    offset = points - curve.points.take(sample, axis=0)
    u, v = (np.einsum("ij,ij->i", offset, a.take(sample, axis=0)) for a in (curve.u, curve.v))
    near = u * u + v * v < reach_mm[sample] ** 2
    flat_index = (k * grid.shape[1] + j) * grid.shape[2] + i
    return Sections(flat_index[near], points[near], sample[near], u[near], v[near])
