"""Left and right. A carotid whose side is in doubt is given none."""

import itertools

import numpy as np
from scipy import ndimage

from model.report.carotid.anatomy.candidates import Candidate, likelihood
from model.report.carotid.centreline.tree import Tree
from model.scans.points import Floats, sample, to_patient
from model.scans.volume import Volume

_OFF_MIDLINE_MM = 8
_FARTHEST_FROM_MIDLINE_MM = 50
_NARROWEST_NECK_MM = 60
_USUALLY_APART_MM = 25  # the two carotids
_FARTHEST_NEIGHBOUR_MM = 35  # a carotid and a vein of its own side
_FARTHEST_BRANCH_MM = 18  # an internal carotid and its external
_TISSUE_ABOVE_HU = -400

BY_POSITION_ALONE = (
    "Only one carotid was found and the scan does not show the neck's outline, so its side comes "
    "from its position in the scan alone: check it."
)


def assign_sides(
    tree: Tree, candidates: list[Candidate], scan: Volume
) -> tuple[dict[str, Candidate], list[str]]:
    """The carotids by "left", "right" or "unknown_side", and warnings."""
    best = candidates[0]
    point_mm = np.median(tree.spheres.centre_mm[tree.between(best.trunk[::-1], 0, 60)], axis=0)
    midline_mm = _neck_midline_mm(scan, point_mm)
    if pair := _likeliest_pair(tree, candidates, midline_mm, scan):
        return pair, []
    if midline_mm is not None:
        return {_side_of([point_mm[0] - midline_mm]): best}, []
    side = _side_of(_offsets_from_likely_midlines_mm(scan, point_mm[0]))
    return {side: best}, [] if side == "unknown_side" else [BY_POSITION_ALONE]


def _likeliest_pair(
    tree: Tree, candidates: list[Candidate], midline_mm: float | None, scan: Volume
) -> dict[str, Candidate] | None:
    """Of the vessels that could be a pair, two of like width with the midline between them."""
    middle_mm = sum(_x_range_mm(scan)) / 2 if midline_mm is None else midline_mm
    pairs = []
    # A vein that forks can outrank both carotids, so the next two forks may lead a pair too.
    for rank, one in enumerate(candidates[:3]):
        for other in candidates[rank + 1 :] if rank == 0 or one.branches else ():
            here_mm, there_mm = _level_points_mm(tree, one, other)
            if _are_a_pair(one, other, here_mm, there_mm, midline_mm, scan):
                score = likelihood(tree, one) + likelihood(tree, other)
                score -= abs(one.calibre_mm - other.calibre_mm)
                score += 2 * _straddle(here_mm, there_mm, middle_mm)
                left, right = (one, other) if here_mm[0] > there_mm[0] else (other, one)
                pairs.append((score, {"left": left, "right": right}))
    return max(pairs, key=lambda pair: pair[0])[1] if pairs else None


def _straddle(here_mm: Floats, there_mm: Floats, x_mm: float) -> bool:
    return bool((here_mm[0] - x_mm) * (there_mm[0] - x_mm) < 0)


def _side_of(offsets_mm: list[float]) -> str:
    if offsets_mm and min(offsets_mm) > _OFF_MIDLINE_MM:
        return "left"
    if offsets_mm and max(offsets_mm) < -_OFF_MIDLINE_MM:
        return "right"
    return "unknown_side"


def _level_points_mm(tree: Tree, first: Candidate, second: Candidate) -> tuple[Floats, Floats]:
    """A typical point of each vessel, from the heights that both reach if there are any."""
    lines = [
        tree.spheres.centre_mm[np.concatenate([c.trunk, *c.branches])] for c in (first, second)
    ]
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
    if across_mm < max(_OFF_MIDLINE_MM, 0.7 * behind_mm):
        return False
    if best.branches and other.calibre_mm < (0.5 if other.branches else 0.6) * best.calibre_mm:
        return False  # a vertebral artery
    alike = bool(best.branches) == bool(other.branches)
    too_far_for_neighbours = across_mm > _FARTHEST_NEIGHBOUR_MM
    if midline_mm is not None:
        return _straddle(here_mm, there_mm, midline_mm) or (alike and too_far_for_neighbours)
    if too_far_for_neighbours or _straddle(here_mm, there_mm, 0):
        return True
    low, high = _x_range_mm(scan)
    either_side = _straddle(here_mm, there_mm, (low + high) / 2)
    apart = across_mm > _USUALLY_APART_MM
    if alike and (best.branches or across_mm > _FARTHEST_BRANCH_MM):
        return apart or either_side
    # A scan cropped to one side may hold a carotid beside its jugular, or just its two branches.
    could_be_both = high - low > _NARROWEST_NECK_MM if alike else apart
    return either_side and could_be_both and not _origin_applies(scan, here_mm[0])


def _x_range_mm(scan: Volume) -> tuple[float, float]:
    corners = np.array(list(itertools.product(*((0, n - 1) for n in scan.voxels.shape))))
    x_mm = to_patient(scan, corners)[:, 0]
    return x_mm.min(), x_mm.max()


def _origin_applies(scan: Volume, x_mm: float) -> bool:
    """Whether x = 0 could be the midline for a carotid there, and is not just the scan's corner."""
    return min(map(abs, _x_range_mm(scan))) > 2 and abs(x_mm) < _FARTHEST_FROM_MIDLINE_MM


def _offsets_from_likely_midlines_mm(scan: Volume, x_mm: float) -> list[float]:
    """From the middle of a scan wide enough for both sides, and from x = 0."""
    low, high = _x_range_mm(scan)
    offsets = [x_mm - (low + high) / 2] if high - low > _NARROWEST_NECK_MM else []
    if _origin_applies(scan, x_mm):
        # A scan centred on the vessel says nothing against the scanner's own origin.
        return [x_mm, *(offset for offset in offsets if abs(offset) > _OFF_MIDLINE_MM)]
    return offsets


def _neck_midline_mm(scan: Volume, point_mm: Floats) -> float | None:
    """The middle of the body around a point, if there is air to its left and right."""
    steps_mm = np.arange(-200.0, 201, 2)
    y_mm, x_mm = np.meshgrid(steps_mm, steps_mm, indexing="ij")
    centre = len(steps_mm) // 2
    midlines = []
    for z_mm in (-10, 0, 10):
        hu = sample(scan, point_mm + np.stack([x_mm, y_mm, np.full_like(x_mm, z_mm)], axis=-1))
        parts = ndimage.label(ndimage.binary_opening(hu > _TISSUE_ABOVE_HU, iterations=2))[0]
        body = (parts == parts[centre, centre]) & (parts > 0)
        row = np.flatnonzero(body[centre - 5 : centre + 6].any(axis=0))
        if len(row) and np.ptp(steps_mm[row]) > _NARROWEST_NECK_MM:
            beyond = hu[centre, np.clip([row[0] - 1, row[-1] + 1], 0, len(steps_mm) - 1)]
            if (beyond <= _TISSUE_ABOVE_HU).all():
                midlines.append(point_mm[0] + steps_mm[row[[0, -1]]].mean())
    return float(np.median(midlines)) if midlines else None
