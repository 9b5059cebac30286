"""Which pieces of a vessel and plaque mask are arteries, or plaque on them."""

from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from model.clean_up.pieces import Flags, pieces_of

Points = NDArray[np.float64]

VESSEL = 1
ARTERY_LENGTH_MM = 40  # a piece this long stands for itself
LONGEST_GAP_MM = 25  # an occluded or unseen stretch, beyond which an artery is still kept
_SHORTEST_PIECE_MM = 5
_SMALLEST_LUMEN_MM3 = 8
_END_MM = 10  # the part of a piece that gives its heading
_AIM_MM, _AIM_SPREAD = 2.5, 0.25  # how far a heading may miss: at once, and for each mm of gap
_ON_THE_WALL_MM = 1.5  # calcium may lie this far from the rest of its artery
_NEAR_SEED_MM, _LEAST_SHARE_NEAR_SEEDS = 3, 0.3


def islands(
    labels: NDArray[np.uint8],
    spacing_zyx_mm: Sequence[float],
    scan_mm: float,
    seeds_mm: Points | None,
) -> Flags:
    """The voxels to drop. `scan_mm` is the scan's shortest side.

    Where a locator has given `seeds_mm`, they rather than length say which pieces are arteries.
    """
    spacing = np.asarray(spacing_zyx_mm)
    pieces = pieces_of(labels > 0)
    points = [piece * spacing for piece in pieces]
    lumen_mm3 = [np.count_nonzero(labels[*piece.T] == VESSEL) * prod(spacing) for piece in pieces]
    vessels = {
        number
        for number, volume in enumerate(lumen_mm3)
        if volume >= _SMALLEST_LUMEN_MM3 and length_mm(points[number]) >= _SHORTEST_PIECE_MM
    }
    if seeds_mm is None:
        long_mm = min(ARTERY_LENGTH_MM, scan_mm / 2)
        kept = {number for number in vessels if length_mm(points[number]) >= long_mm}
    else:
        seeds = KDTree(seeds_mm)
        kept = {number for number in vessels if _is_located(points[number], seeds)}

    arteries, joining = [], kept
    while joining:
        arteries.append(KDTree(np.concatenate([points[number] for number in joining])))
        joining = {number for number in vessels - kept if _points_at(points[number], arteries[-1])}
        kept = kept | joining
    dropped = np.zeros(labels.shape, bool)
    for number in set(range(len(pieces))) - kept:
        reach_mm = _ON_THE_WALL_MM + spacing.max()
        on_artery = not lumen_mm3[number] and any(
            _near(points[number], artery, reach_mm).any() for artery in arteries
        )
        dropped[*pieces[number].T] = not on_artery
    return dropped


def length_mm(points_mm: Points) -> float:
    return float(np.linalg.norm(np.ptp(points_mm, axis=0)))


def _near(points_mm: Points, others: KDTree, reach_mm: float) -> Flags:
    return np.isfinite(others.query(points_mm, distance_upper_bound=reach_mm)[0])


def _is_located(piece_mm: Points, seeds: KDTree) -> bool:
    """The locator may have seen only a stretch of a long artery."""
    near = _near(piece_mm, seeds, _NEAR_SEED_MM)
    mostly = near.mean() >= _LEAST_SHARE_NEAR_SEEDS
    return bool(mostly or (near.any() and length_mm(piece_mm[near]) >= ARTERY_LENGTH_MM))


def _points_at(piece_mm: Points, artery: KDTree) -> bool:
    """Whether either end of a piece, carried straight on, would run into the artery."""
    centred = piece_mm - piece_mm.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    gap_mm = np.arange(1, LONGEST_GAP_MM + 1)
    for inward in (along - along.min(), along.max() - along):
        end_mm = min(_END_MM, inward.max())
        tip, behind = (
            piece_mm[part].mean(axis=0)
            for part in (inward < end_mm / 3, (inward >= end_mm / 2) & (inward <= end_mm))
        )
        heading = (tip - behind) / np.linalg.norm(tip - behind)
        missed_mm = artery.query(tip + np.outer(gap_mm + end_mm / 6, heading))[0]
        if (missed_mm < _AIM_MM + _AIM_SPREAD * gap_mm).any():
            return True
    return False
