"""Grids, curves and the shapes drawn on them. Points are (x, y, z) in LPS millimetres."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import CubicSpline

from model.report.carotid.geometry import Floats, arc_mm, unit

STEP_MM = 0.05  # between the samples of a curve
_PIECE = 40  # samples of a curve searched at a time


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

    def halved(self) -> "Grid":
        """The same field of view with eight voxels in place of each."""
        axes = zip((self.x, self.y, self.z), self.spacing_xyz_mm, strict=True)
        return Grid(*(np.add.outer(axis, [-step / 4, step / 4]).ravel() for axis, step in axes))

    def box(self, low: Floats, high: Floats) -> tuple[slice, slice, slice]:
        """The voxels between two corners, as an index."""
        x, y, z = (
            slice(*np.searchsorted(axis, ends))
            for axis, *ends in zip((self.x, self.y, self.z), low, high, strict=True)
        )
        return z, y, x


@dataclass(frozen=True, eq=False)
class Curve:
    """Samples `STEP_MM` apart, each with its tangent and two unit vectors across the curve."""

    points: Floats
    tangent: Floats
    u: Floats
    v: Floats

    @classmethod
    def through(cls, knots: ArrayLike, facing: ArrayLike = (1, 0, 0)) -> "Curve":
        """A spline through `knots`, whose `u` is as close to `facing` as it can be."""
        chords = arc_mm(np.asarray(knots))
        spline = CubicSpline(chords, knots, bc_type="natural")
        dense = np.linspace(0, chords[-1], 2000)
        arc = arc_mm(spline(dense))
        even = np.interp(np.arange(0, arc[-1], STEP_MM), arc, dense)
        tangent = unit(spline(even, 1))
        v = unit(np.cross(tangent, np.asarray(facing)))
        return cls(spline(even), tangent, np.cross(v, tangent), v)

    @property
    def arc_mm(self) -> Floats:
        return np.arange(len(self.points)) * STEP_MM


@dataclass(frozen=True, eq=False)
class Sections:
    """Voxels near a curve: the sample whose normal plane each lies in, and where in that plane."""

    flat_index: NDArray[np.intp]
    sample: NDArray[np.intp]
    u_mm: Floats
    v_mm: Floats


def sections(curve: Curve, reach_mm: Floats, grid: Grid) -> Sections:
    """At least the voxels within `reach_mm` (one value per sample) of the curve."""
    last = len(curve.points) - 1
    found = []
    for start, end in pairwise([*range(0, last, _PIECE), last]):
        ends, normals = curve.points[[start, end]], curve.tangent[[start, end]]
        disc = reach_mm[start : end + 1].max() * np.sqrt(np.maximum(1 - normals**2, 0)) + 0.2
        box = grid.box((ends - disc).min(axis=0), (ends + disc).max(axis=0))
        z, y, x = np.ix_(grid.z[box[0]], grid.y[box[1]], grid.x[box[2]])
        past_start, past_end = (
            (z - p[2]) * n[2] + (y - p[1]) * n[1] + (x - p[0]) * n[0]
            for p, n in zip(ends, normals, strict=True)
        )
        between = np.nonzero((past_start >= 0) & (past_end < 0))
        share = past_start[between] / (past_start[between] - past_end[between])
        index = [i + part.start for i, part in zip(between, box, strict=True)]
        found.append((*index, np.rint(start + share * (end - start)).astype(np.intp)))
    k, j, i, sample = (np.concatenate(column) for column in zip(*found, strict=True))
    offset = np.column_stack([grid.x[i], grid.y[j], grid.z[k]]) - curve.points.take(sample, axis=0)
    u, v = (np.einsum("ij,ij->i", offset, a.take(sample, axis=0)) for a in (curve.u, curve.v))
    return Sections(np.ravel_multi_index((k, j, i), grid.shape), sample, u, v)


def tube(curve: Curve, radius_mm: float | Floats, grid: Grid) -> NDArray[np.intp]:
    """Flat indices of the voxels inside a round tube."""
    radius = np.broadcast_to(radius_mm, len(curve.points))
    near = sections(curve, radius, grid)
    return near.flat_index[near.u_mm**2 + near.v_mm**2 < radius[near.sample] ** 2]


def draw_column(
    image: NDArray[Any], grid: Grid, centre_xy: ArrayLike, radii_xy: ArrayLike, value: float
) -> None:
    """Fills an ellipse in each slice. Centre and radii are pairs, or a pair for each slice."""
    centre, radii = (np.broadcast_to(pair, (len(grid.z), 2)) for pair in (centre_xy, radii_xy))
    radii = np.maximum(radii, 1e-6)
    low, high = (centre - radii).min(axis=0), (centre + radii).max(axis=0)
    _, rows, columns = grid.box(np.append(low, 0), np.append(high, 0))
    x, y = (
        (((axis - centre[:, [i]]) / radii[:, [i]]) ** 2).astype(np.float32)
        for i, axis in enumerate((grid.x[columns], grid.y[rows]))
    )
    np.copyto(image[:, rows, columns], image.dtype.type(value), where=x[:, None] < 1 - y[..., None])
