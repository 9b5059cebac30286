"""Which pieces of a vessel and plaque mask are arteries, or plaque on them."""

from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from model.clean_up.located import Located, near
from model.clean_up.pieces import Flags, Points, length_mm, pieces_of

VESSEL = 1
ARTERY_LENGTH_MM = 40  # a piece this long stands for itself
LONGEST_GAP_MM = 25  # an occluded or unseen stretch, beyond which an artery is still kept
_SHORTEST_PIECE_MM = 5
_SMALLEST_LUMEN_MM3 = 8
_SLENDER = 2  # lengths to a diameter, without which a piece has no heading
_END_MM = 10  # the part of a piece that gives its heading
_AIM_MM, _AIM_SPREAD = 2.5, 0.15  # how far a heading may miss: at once, and for each mm of gap
_ON_THE_WALL_MM = 1.5  # calcium may lie this far from the rest of its artery
_LEAST_LOCATED_SHARE = 0.3


def islands(
    labels: NDArray[np.uint8],
    spacing_zyx_mm: Sequence[float],
    corner_mm: Points,
    scan_mm: float,
    located: Located | None,
) -> Flags:
    """The voxels to drop, in a box that begins at `corner_mm`. `scan_mm` is the scan's least side.

    An artery is a piece that was `located`, or failing that a long one. So is a piece that points
    at an artery across a gap.
    """
    spacing, dropped = np.asarray(spacing_zyx_mm), np.zeros(labels.shape, bool)
    if located:
        dropped[labels > 0] = located.in_other_vessel(np.argwhere(labels) * spacing + corner_mm)
    pieces = pieces_of((labels > 0) & ~dropped)
    points = [piece * spacing + corner_mm for piece in pieces]
    lumen_mm3 = [np.count_nonzero(labels[*piece.T] == VESSEL) * prod(spacing) for piece in pieces]
    lengths_mm = {
        number: length
        for number, volume in enumerate(lumen_mm3)
        if volume >= _SMALLEST_LUMEN_MM3
        and (length := length_mm(points[number])) >= _SHORTEST_PIECE_MM
    }
    kept = {number for number in lengths_mm if located and _is_located(points[number], located)}
    if not (located and located.complete):
        kept |= {n for n, mm in lengths_mm.items() if mm >= min(ARTERY_LENGTH_MM, scan_mm / 2)}
    slender = {n for n, mm in lengths_mm.items() if np.pi / 4 * mm**3 / _SLENDER**2 > lumen_mm3[n]}

    arteries, joining = [], kept
    while joining:
        arteries.append(KDTree(np.concatenate([points[number] for number in joining])))
        joining = {number for number in slender - kept if _points_at(points[number], arteries[-1])}
        kept = kept | joining
    for number in set(range(len(pieces))) - kept:
        reach_mm = _ON_THE_WALL_MM + spacing.max()
        on_artery = not lumen_mm3[number] and any(
            near(points[number], artery, reach_mm).any() for artery in arteries
        )
        dropped[*pieces[number].T] = not on_artery
    return dropped


def _is_located(piece_mm: Points, located: Located) -> bool:
    """The locator may have seen only a stretch of a long artery."""
    seen = located.on_carotid(piece_mm)
    mostly = seen.mean() >= _LEAST_LOCATED_SHARE
    return bool(mostly or (seen.any() and length_mm(piece_mm[seen]) >= ARTERY_LENGTH_MM))


def _points_at(piece_mm: Points, artery: KDTree) -> bool:
    """Whether either end of a piece, carried straight on, would run into the artery.

    A piece cannot vouch for a gap that is longer than itself.
    """
    centred = piece_mm - piece_mm.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    gap_mm = np.arange(1, min(LONGEST_GAP_MM, np.ptp(along)) + 1)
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
