"""The lumen's outline in each section, and its narrowest diameter.

One section of a mask is only right to a voxel. The outline is therefore a smooth surface, fitted
to the wall's voxel faces over a few millimetres of vessel. Each section is first stretched until
its lumen is round, so that smoothing around it does not open up a slit. The settings are ours,
set on the analytic carotids of tests/model/report/carotid/sweep.py.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from model.report.carotid.centreline.line import STEP_MM, directions, smoothed
from model.scans.points import Flags, Floats, Ints, dot, robust_sd, unit

_DIRECTIONS = 32
_RAYS = directions(_DIRECTIONS)
_RAY_STEP_RAD = 2 * np.pi / _DIRECTIONS
_HALF = _DIRECTIONS // 2
# The SDs by which the outline, with its centre, and each section's stretch are smoothed.
_ALONG_MM, _AROUND_RAD = 0.7, 0.38
_ALONG_SLICES = 0.55  # or that share of a thick slice
_STRETCH_MM = 1.3
_RESIDUAL_FITS = 2
_TREND_MM = 3  # about which the diameters of a healthy vessel scatter
_ROUND_SCATTERS = 3  # by which that scatter alone makes a round lumen read narrower one way
_ROUND_VOXELS, _ALIGNED_VOXELS = 0.28, 0.8  # or the grid does: at least, and along an axis
_ALIGNED_SINES = (0.06, 0.2)  # of the angle between a vessel and that axis
_FEW_FACES_MM = 4  # a narrower lumen has fewer faces, and so more noise
_LOBE_SHARES = (0.2, 0.4)  # of the way from the centre to the wall
_DIP_SCATTERS = 2.5  # and makes a vessel read narrower in one place
_LEAST_ERROR_MM = 0.1  # of a face that is square to the wall, and so places it almost exactly
_OUTLIER_MM = 0.6  # a face this far from the outline, as on a branch, counts half
_SEEN_SHARE = 0.3  # of a section's usual weight of faces, for a direction to have a wall
_MEAN_RADIUS_SHARE = 0.02  # of that weight: what the mean radius counts, to close an open section
_LOG_OFFSET_MM = 0.3  # so that a face at the very centre does not outweigh the rest
_LEAST_RADIUS_MM = 0.01
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Outline:
    """By section. Places are within the section, on the centreline's two axes."""

    centre_mm: Floats  # [section, 2]
    diameter_mm: Floats  # the shortest line from wall to wall through the centre, or NaN
    calipers_mm: Floats  # [section, 2 ends, 2] of that line
    walled: Floats  # the share of the outline that is wall, and not open to another vessel


@dataclass(frozen=True, eq=False)
class Faces:
    """The wall's voxel faces, each with its place and its step within its section."""

    section: Ints
    place_mm: Floats
    step_mm: Floats


@dataclass(frozen=True, eq=False)
class Grid:
    """The mask's voxels, as the vessel runs through them."""

    spacing_mm: Floats
    cosines: Floats  # [section, 3], between the centreline and the grid's axes

    @property
    def noise_mm(self) -> Floats:
        """Along an axis every section errs alike, which smoothing cannot cure nor scatter show."""
        along = abs(self.cosines).argmax(axis=1)
        across_mm = np.array([np.delete(self.spacing_mm, axis).max() for axis in range(3)])
        sine = np.sqrt((1 - (self.cosines**2).max(axis=1)).clip(0))
        aligned_mm = np.interp(sine, _ALIGNED_SINES, (_ALIGNED_VOXELS, 0)) * across_mm[along]
        in_section_mm = np.sqrt((1 - self.cosines**2) @ self.spacing_mm**2 / 2)  # a voxel's size
        return np.maximum(aligned_mm, _ROUND_VOXELS * in_section_mm)


def fit_outline(faces: Faces, centre_mm: Floats, spread_mm2: Floats, grid: Grid) -> Outline:
    """From the centroid of each section's lumen and its [2, 2] covariance."""
    along_mm, count = max(_ALONG_MM, _ALONG_SLICES * max(grid.spacing_mm)), len(centre_mm)
    to_round, from_round = _stretches(spread_mm2)
    centre_mm = smoothed(centre_mm, along_mm)
    cell, reach_mm, weight = _polar(faces, centre_mm, to_round)
    radius_mm, _ = _surface(cell, reach_mm, weight, count, along_mm)
    trust = 1 / (1 + ((reach_mm - radius_mm.take(cell)) / _OUTLIER_MM) ** 2)
    centre_mm = centre_mm + smoothed(_off_centre_mm(radius_mm, from_round), along_mm)
    cell, reach_mm, weight = _polar(faces, centre_mm, to_round)
    radius_mm, seen = _surface(cell, reach_mm, weight * trust, count, along_mm)

    edge_mm = radius_mm[..., None] * (_RAYS @ from_round)
    round_mm = 2 * np.sqrt((radius_mm**2).mean(axis=1))
    diameter_mm, calipers_mm = _narrowest(edge_mm, seen, round_mm, grid)
    return Outline(centre_mm, diameter_mm, centre_mm[:, None] + calipers_mm, seen.mean(axis=1))


def _polar(faces: Faces, centre_mm: Floats, to_round: Floats) -> tuple[Ints, Floats, Floats]:
    """Each face's place in a [section, direction] grid, its radius and its weight."""
    stretch = to_round.take(faces.section, axis=0)
    place_mm = dot(stretch, (faces.place_mm - centre_mm.take(faces.section, axis=0))[:, None])
    turn = np.arctan2(place_mm[:, 1], place_mm[:, 0]) / _RAY_STEP_RAD
    cell = faces.section * _DIRECTIONS + np.rint(turn).astype(np.intp) % _DIRECTIONS
    normal = unit(dot(stretch, place_mm[:, None]))
    variance_mm2 = dot(faces.step_mm, normal) ** 2 / 12 + _LEAST_ERROR_MM**2
    return cell, np.hypot(*place_mm.T), 1 / variance_mm2


def _narrowest(edge_mm: Floats, seen: Flags, round_mm: Floats, grid: Grid) -> tuple[Floats, Floats]:
    """Each outline's narrowest diameter and its ends. `round_mm` is its area-equivalent one."""
    chord_mm = np.linalg.norm(edge_mm[:, :_HALF] - edge_mm[:, _HALF:], axis=2)
    walled = seen[:, :_HALF] & seen[:, _HALF:]
    every, least = np.arange(len(edge_mm)), np.where(walled, chord_mm, np.inf).argmin(axis=1)
    middle_mm = (edge_mm[every, least] + edge_mm[every, least + _HALF]) / 2
    scatter_mm = robust_sd(chord_mm - smoothed(chord_mm, _TREND_MM)) + _TINY
    noise_mm = np.maximum(_ROUND_SCATTERS * scatter_mm, grid.noise_mm)
    noise_mm *= np.sqrt(_FEW_FACES_MM / round_mm).clip(min=1)
    diameter_mm = _unless_plainly_less(chord_mm[every, least], round_mm, noise_mm)
    trend_mm = smoothed(diameter_mm, _TREND_MM)
    diameter_mm = _unless_plainly_less(diameter_mm, trend_mm, _DIP_SCATTERS * scatter_mm)

    # The centre of a lumen with an ulcer lies in the ulcer's neck, and not in the lumen proper.
    oval = np.flatnonzero(round_mm - diameter_mm > noise_mm)
    lobe_mm, circle_mm = _largest_circles(edge_mm[oval])
    wider = circle_mm > diameter_mm[oval]
    diameter_mm[oval[wider]], middle_mm[oval[wider]] = circle_mm[wider], lobe_mm[wider]

    half_mm = unit(edge_mm[every, least]) * diameter_mm[:, None] / 2
    calipers_mm = np.stack([middle_mm + half_mm, middle_mm - half_mm], axis=1)
    return np.where(walled[every, least], diameter_mm, np.nan), calipers_mm


def _largest_circles(edge_mm: Floats) -> tuple[Floats, Floats]:
    """The centre and diameter of the largest circle off the centre of each of these outlines."""
    centres_mm = np.hstack([share * edge_mm[:, ::2] for share in _LOBE_SHARES])
    offset_mm = centres_mm[:, :, None] - edge_mm[:, None]
    radius_mm = np.sqrt(dot(offset_mm, offset_mm).min(axis=2))
    best = np.arange(len(edge_mm)), radius_mm.argmax(axis=1)
    return centres_mm[best], 2 * radius_mm[best]


def _unless_plainly_less(least_mm: Floats, usual_mm: Floats, noise_mm: Floats | float) -> Floats:
    """The least of many noisy sizes reads too small, so one within the noise is the usual size."""
    short_mm = (usual_mm - least_mm).clip(min=0)
    return least_mm + short_mm * np.exp(-((short_mm / noise_mm) ** 2))


def _stretches(spread_mm2: Floats) -> tuple[Floats, Floats]:
    """The symmetric map of unit area that makes each section round, and its inverse."""
    (uu, uv), (_, vv) = spread_mm2.transpose(1, 2, 0)
    unequal = np.stack([uu - vv, 2 * uv], axis=1) / (uu + vv)[:, None]
    # Its length is the logarithm of the ratio of the axes, and its angle twice the major axis's.
    elongation = smoothed(unit(unequal) * np.arctanh(np.hypot(*unequal.T))[:, None], _STRETCH_MM)
    ratio = np.hypot(*elongation.T)[:, None, None]
    cosine, sine = unit(elongation).T
    mirror = np.array([[cosine, sine], [sine, -cosine]]).transpose(2, 0, 1)
    even, odd = np.cosh(ratio / 2) * np.eye(2), np.sinh(ratio / 2) * mirror
    return even - odd, even + odd


def _surface(
    cell: Ints, reach_mm: Floats, weight: Floats, count: int, along_mm: float
) -> tuple[Floats, Flags]:
    """The radius in each [section, direction], and whether the wall is seen there.

    Its logarithm is fitted, or the steep shoulders of a tight stenosis would deepen its throat.
    """
    weights, sums = (
        np.bincount(cell, values, count * _DIRECTIONS).reshape(count, -1).astype(float)
        for values in (weight, weight * np.log(reach_mm + _LOG_OFFSET_MM))
    )

    def near(grid: Floats, around_rad: float = _AROUND_RAD) -> Floats:
        sigmas = (along_mm / STEP_MM, around_rad / _RAY_STEP_RAD)
        return gaussian_filter(grid, sigmas, mode=("constant", "wrap"))

    support, total = near(weights), near(sums)
    usual = support.mean(axis=1, keepdims=True) + _TINY
    support += _MEAN_RADIUS_SHARE * usual
    fitted = (total + _MEAN_RADIUS_SHARE * total.mean(axis=1, keepdims=True)) / support
    # Adding back the smoothed residual keeps a short stenosis from being filled in.
    for _ in range(_RESIDUAL_FITS):
        fitted += near(sums - weights * fitted) / support
    seen = near(weights, _AROUND_RAD / 2) > _SEEN_SHARE * usual
    return (np.exp(fitted) - _LOG_OFFSET_MM).clip(min=_LEAST_RADIUS_MM), seen


def _off_centre_mm(radius_mm: Floats, from_round: Floats) -> Floats:
    """The move that best halves each line through the centre. The short lines count most."""
    one_mm, other_mm = radius_mm[:, :_HALF], radius_mm[:, _HALF:]
    weight, rays = (one_mm + other_mm) ** -2, _RAYS[:_HALF]
    normal = np.einsum("sr,ri,rj->sij", weight, rays, rays)
    wanted = (weight * (one_mm - other_mm) / 2) @ rays
    return (from_round @ np.linalg.solve(normal, wanted[..., None]))[..., 0]
