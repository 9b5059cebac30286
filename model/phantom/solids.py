"""Solids as signed distances on a grid: negative inside, and known only in a box around each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from model.phantom.grid import Box, Grid
from model.scans.points import Floats

FAR_MM = 99.0


@dataclass(frozen=True, eq=False)
class Solid:
    box: Box
    distance_mm: NDArray[np.float32]

    def grown(self, by_mm: float) -> "Solid":
        return Solid(self.box, self.distance_mm - np.float32(by_mm))


NOTHING = Solid((slice(0, 0),) * 3, np.empty((0, 0, 0), np.float32))


def ellipsoid(
    grid: Grid, centre: Floats, radii: Floats, axes: Floats, margin_mm: float, drum: bool = False
) -> Solid:
    """`axes` has a unit vector in each column. A `drum` is flat at both ends of its third axis."""
    reach = np.linalg.norm(axes * radii, axis=1) * (1.42 if drum else 1) + margin_mm
    if not grid.reaches(centre - reach, centre + reach):
        return NOTHING
    box = grid.box(centre - reach, centre + reach)
    x, y, z = grid[box].offsets_from(centre)
    a, b, c = (np.square(z * k + y * j + x * i) for i, j, k in (axes / radii).T.astype("f4"))
    ra, rb, rc = radii.astype("f4")
    if drum:
        return Solid(box, np.maximum((np.sqrt(a + b) - 1) * min(ra, rb), (np.sqrt(c) - 1) * rc))
    # The level set over its gradient, which is exact at the surface.
    level = a + b + c + np.float32(1e-6)
    return Solid(box, (level - np.sqrt(level)) / np.sqrt(a / ra**2 + b / rb**2 + c / rc**2 + 1e-8))


def tube(
    grid: Grid, points: Floats, radii: Floats, margin_mm: float, squeeze: Floats | None = None
) -> Solid:
    """Round-ended, along a polyline. It is narrower along `squeeze`, by 1 plus its length."""
    reach = (np.maximum(radii[:-1], radii[1:]) + margin_mm)[:, None]
    low = np.minimum(points[:-1], points[1:]) - reach
    high = np.maximum(points[:-1], points[1:]) + reach
    parts = []
    for at in np.flatnonzero(grid.reaches(low, high)):
        box = grid.box(low[at], high[at])
        x, y, z = grid[box].offsets_from(points[at])
        ahead = points[at + 1] - points[at]
        i, j, k = ahead.tolist()
        along = np.clip((z * k + y * j + x * i) / float(ahead @ ahead + 1e-9), 0, 1)
        x, y, z = x - along * i, y - along * j, z - along * k
        square = x * x + y * y + z * z
        if squeeze is not None:
            i, j, k = (squeeze * np.sqrt(1 + 2 / np.linalg.norm(squeeze))).tolist()
            square += np.square(z * k + y * j + x * i)
        first, second = radii[at : at + 2].tolist()
        parts.append(Solid(box, np.sqrt(square) - (first + along * (second - first))))
    return union(parts)


def union(solids: Sequence[Solid]) -> Solid:
    solids = [solid for solid in solids if solid.distance_mm.size]
    if len(solids) < 2:
        return solids[0] if solids else NOTHING
    low = np.min([[part.start for part in solid.box] for solid in solids], axis=0)
    high = np.max([[part.stop for part in solid.box] for solid in solids], axis=0)
    distance_mm = np.full(high - low, FAR_MM, np.float32)
    for solid in solids:
        within = (slice(s.start - at, s.stop - at) for s, at in zip(solid.box, low, strict=True))
        view = distance_mm[*within]
        np.minimum(view, solid.distance_mm, out=view)
    z, y, x = map(slice, low.tolist(), high.tolist())
    return Solid((z, y, x), distance_mm)
