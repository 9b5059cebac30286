"""A vessel that may be a carotid, and the sizes that carotids have."""

from dataclasses import dataclass

import numpy as np

from model.report.carotid.centreline.following import Route
from model.report.carotid.centreline.skeleton import Skeleton
from model.scans.points import Ints

# Adult means are 6.8 mm for the CCA, 4.7 to 5.1 mm for the distal ICA, 4.1 mm for the ECA and
# 3.4 mm for a vertebral artery; docs/measurements.md has the sources. The limits are ours.
WIDEST_CAROTID_MM = 11
WIDEST_TWIG_MM = 2.8  # a branch of the ECA
SHARPEST_KINK_DEG = 115  # a tube cannot turn faster, so the path has crossed into another
_CALIBRE_OVER_MM = 40
_SHORTEST_COMMON_MM = 15
_ORIGIN_WIDENS = 1.3  # times the CCA's calibre, where it opens into the arch
_NARROWEST_GREAT_VESSEL_MM = 9
_SUBCLAVIAN_LONGER_THAN_MM = 12
_SUBCLAVIAN_SHARE = 0.8  # of the CCA's calibre, or less if it is over `_LONG_BRANCH_MM` long
_LONG_BRANCH_MM = 45


@dataclass(frozen=True, eq=False)
class Candidate:
    trunk: Ints  # from the vessel's origin up to the bifurcation, or without one to its end
    calibre_mm: float
    likelihood: float  # only to rank candidates
    branches: tuple[Route, ...] = ()  # two or none; each starts at the bifurcation
    merged: bool = False  # the two branches run into each other
    doubtful: bool = False  # it has forks, but none is plainly the bifurcation

    @property
    def nodes(self) -> Ints:
        return np.concatenate([self.trunk, *(branch.path for branch in self.branches)])


def ramp(value: float, limits: tuple[float, float]) -> float:
    """From 0 at the first limit to 1 at the second, which may be the smaller."""
    return min(max((value - limits[0]) / (limits[1] - limits[0]), 0), 1)


def down_to_origin(skeleton: Skeleton, below: Ints) -> Ints:
    """A path down a common carotid, cut where it meets the arch or the subclavian artery."""
    calibre_mm = skeleton.calibre_mm(skeleton.between(below, 0, _CALIBRE_OVER_MM))
    great_mm = max(_ORIGIN_WIDENS * calibre_mm, _NARROWEST_GREAT_VESSEL_MM)
    for at in np.flatnonzero(skeleton.along_mm(below) > _SHORTEST_COMMON_MM).tolist():
        node = below[at]
        branches = skeleton.leaving(below, below[at : at + 1])
        joins = any(_is_great_branch(skeleton, branch, calibre_mm) for branch in branches)
        if joins or 2 * skeleton.radius_mm[node] > great_mm:
            return below[:at]
    return below


def _is_great_branch(skeleton: Skeleton, branch: Ints, common_mm: float) -> bool:
    length_mm = skeleton.length_mm(branch)
    wide = skeleton.calibre_mm(branch) > _SUBCLAVIAN_SHARE * common_mm
    return length_mm > (_SUBCLAVIAN_LONGER_THAN_MM if wide else _LONG_BRANCH_MM)
