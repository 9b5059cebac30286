"""Left and right. A carotid whose side is in doubt is given none. The limits are ours."""

import itertools

import numpy as np
from scipy import ndimage

from model.report.carotid.anatomy.candidate import Candidate
from model.report.carotid.centreline.skeleton import Skeleton
from model.scans.points import Floats, sample, to_patient
from model.scans.volume import Volume

_OFF_MIDLINE_MM = 8
_NARROWEST_NECK_MM = 60
_USUALLY_APART_MM = 25  # the two carotids
_FARTHEST_NEIGHBOUR_MM = 35  # a carotid and a vein of its own side
_FARTHEST_BRANCH_MM = 18  # an internal carotid and its external
_LEAST_ACROSS = 0.7  # times as far to the side of each other as one lies behind the other
_LEAST_CALIBRE_SHARE = {True: 0.5, False: 0.6}  # of a forked carotid's, by whether the other forks
_LEADING_CANDIDATES = 3  # a vein that forks can outrank both carotids
_UNLIKE_CALIBRE_WEIGHT = 0.5  # for each millimetre, against a pair's likelihood
_EITHER_SIDE_WEIGHT = 2

_UPPER_TRUNK_MM = 60
_TISSUE_ABOVE_HU = -400
_OUTLINE_STEPS_MM = np.arange(-200.0, 201, 2)
_OUTLINE_LEVELS_MM = (-10, 0, 10)
_OUTLINE_BAND_STEPS = 5  # in front of the vessel and behind it


def assign_sides(
    skeleton: Skeleton, candidates: list[Candidate], scan: Volume
) -> dict[str, Candidate]:
    """The carotids by "left", "right" or "unknown_side"."""
    candidates = sorted(candidates, key=lambda candidate: -candidate.likelihood)
    best = candidates[0]
    upper = skeleton.between(best.trunk[::-1], 0, _UPPER_TRUNK_MM)
    point_mm = np.median(skeleton.centre_mm[upper], axis=0)
    midline_mm = _neck_midline_mm(scan, point_mm)
    if pair := _likeliest_pair(skeleton, candidates, midline_mm, scan):
        return pair
    if midline_mm is None or abs(point_mm[0] - midline_mm) <= _OFF_MIDLINE_MM:
        return {"unknown_side": best}
    return {"left" if point_mm[0] > midline_mm else "right": best}


def _likeliest_pair(
    skeleton: Skeleton, candidates: list[Candidate], midline_mm: float | None, scan: Volume
) -> dict[str, Candidate] | None:
    """Of the vessels that could be a pair, two of like width with the midline between them."""
    middle_mm = sum(_x_range_mm(scan)) / 2 if midline_mm is None else midline_mm
    pairs = []
    for rank, one in enumerate(candidates[:_LEADING_CANDIDATES]):
        for other in candidates[rank + 1 :] if rank == 0 or one.branches else ():
            here_mm, there_mm = _level_points_mm(skeleton, one, other)
            if _are_a_pair(one, other, here_mm, there_mm, midline_mm, scan):
                score = one.likelihood + other.likelihood
                score -= _UNLIKE_CALIBRE_WEIGHT * abs(one.calibre_mm - other.calibre_mm)
                score += _EITHER_SIDE_WEIGHT * _straddle(here_mm, there_mm, middle_mm)
                left, right = (one, other) if here_mm[0] > there_mm[0] else (other, one)
                pairs.append((score, {"left": left, "right": right}))
    return max(pairs, key=lambda pair: pair[0])[1] if pairs else None


def _straddle(here_mm: Floats, there_mm: Floats, x_mm: float) -> bool:
    return bool((here_mm[0] - x_mm) * (there_mm[0] - x_mm) < 0)


def _level_points_mm(
    skeleton: Skeleton, first: Candidate, second: Candidate
) -> tuple[Floats, Floats]:
    """A typical point of each vessel, from the heights that both reach if there are any."""
    lines = [skeleton.centre_mm[candidate.nodes] for candidate in (first, second)]
    low, high = max(line[:, 2].min() for line in lines), min(line[:, 2].max() for line in lines)
    level = [line[(line[:, 2] >= low) & (line[:, 2] <= high)] for line in lines]
    here, there = level if all(map(len, level)) else lines
    return np.median(here, axis=0), np.median(there, axis=0)


def _are_a_pair(
    best: Candidate,
    other: Candidate,
    here_mm: Floats,
    there_mm: Floats,
    midline_mm: float | None,
    scan: Volume,
) -> bool:
    """Whether `other` is the opposite carotid, and not a vein or an artery of the same side."""
    across_mm, behind_mm, _ = np.abs(here_mm - there_mm)
    if across_mm < max(_OFF_MIDLINE_MM, _LEAST_ACROSS * behind_mm):
        return False
    least_mm = _LEAST_CALIBRE_SHARE[bool(other.branches)] * best.calibre_mm
    if best.branches and other.calibre_mm < least_mm:
        return False  # a vertebral artery
    alike = bool(best.branches) == bool(other.branches)
    too_far_for_neighbours = across_mm > _FARTHEST_NEIGHBOUR_MM
    if midline_mm is not None:
        return _straddle(here_mm, there_mm, midline_mm) or (alike and too_far_for_neighbours)
    if too_far_for_neighbours:
        return True
    low, high = _x_range_mm(scan)
    either_side = _straddle(here_mm, there_mm, (low + high) / 2)
    apart = across_mm > _USUALLY_APART_MM
    if alike and (best.branches or across_mm > _FARTHEST_BRANCH_MM):
        return apart or either_side
    # A scan cropped to one side may hold a carotid beside its jugular, or just its two branches.
    return either_side and apart and high - low > _NARROWEST_NECK_MM


def _x_range_mm(scan: Volume) -> tuple[float, float]:
    corners = np.array(list(itertools.product(*((0, n - 1) for n in scan.voxels.shape))))
    x_mm = to_patient(scan, corners)[:, 0]
    return x_mm.min(), x_mm.max()


def _neck_midline_mm(scan: Volume, point_mm: Floats) -> float | None:
    """The middle of the body around a point, if there is air to its left and right."""
    steps_mm = _OUTLINE_STEPS_MM
    y_mm, x_mm = np.meshgrid(steps_mm, steps_mm, indexing="ij")
    centre = len(steps_mm) // 2
    band = slice(centre - _OUTLINE_BAND_STEPS, centre + _OUTLINE_BAND_STEPS + 1)
    midlines = []
    for z_mm in _OUTLINE_LEVELS_MM:
        hu = sample(scan, point_mm + np.stack([x_mm, y_mm, np.full_like(x_mm, z_mm)], axis=-1))
        parts = ndimage.label(ndimage.binary_opening(hu > _TISSUE_ABOVE_HU, iterations=2))[0]
        body = (parts == parts[centre, centre]) & (parts > 0)
        row = np.flatnonzero(body[band].any(axis=0))
        if len(row) and np.ptp(steps_mm[row]) > _NARROWEST_NECK_MM:
            beyond = hu[centre, np.clip([row[0] - 1, row[-1] + 1], 0, len(steps_mm) - 1)]
            if (beyond <= _TISSUE_ABOVE_HU).all():
                midlines.append(point_mm[0] + steps_mm[row[[0, -1]]].mean())
    return float(np.median(midlines)) if midlines else None
