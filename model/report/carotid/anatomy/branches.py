"""Which branch of a carotid is the internal.

The ICA has a bulb, gives off nothing in the neck, keeps its calibre, runs on to the skull, is
usually the wider, and usually lies behind and lateral. The limits and the weights of these signs
are ours, set on the trees of tests/model/report/carotid/trees.py and on the phantoms.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from model.report.carotid.anatomy.candidate import WIDEST_TWIG_MM, Candidate, ramp
from model.report.carotid.centreline.following import Expected, Follower, Route
from model.report.carotid.centreline.skeleton import Skeleton
from model.scans.points import Floats, Ints, unit

NECK_MM = (3, 50)  # from the bifurcation: where a side branch marks the ECA

# What each sign counts at its plainest. Position alone names no branch, since the ECA lies lateral
# in several percent of people.
_WEIGHTS = {
    "reach": 4,
    "enters the skull": 2,
    "bulb": 3,
    "branches": 3,
    "calibre": 2.6,
    "calibre further up": 1.5,
    "leaves the scan": 1.2,
    "behind": 1.6,
    "lateral": 0.6,
}
# These are seldom on the wrong vessel, so what they say against a branch counts again.
_FAINT_VOTES = {"bulb": 1, "branches": 0, "calibre": 0.8, "behind": 0.8}
_LEAST_VOTE = 1.9
_CLEAR_VOTE = 4

# Stretches of a branch, from the bifurcation.
_BULB_MM = (4.5, 15)
_DISTAL_MM = (20, 50)
_FURTHER_MM = (32, 60)
_POSITION_AT_MM = np.array([10, 15, 20, 25])
_NARROWED_WITHIN_MM = 22

_BULB_PERCENTILE, _DISTAL_PERCENTILE = 75, 60
_BULB_SHARE_OF_TRUNK = (0.68, 0.86)
_BULB_SHARE_OF_DISTAL = (1.03, 1.3)
_NARROWED_SHARE = 0.78  # of the distal calibre
_FILLED_BULB = 0.5  # as a sign, for a branch that is narrowed where its bulb would be
_CALIBRE_TRUST_BY_BULB = ((0.3, _FILLED_BULB, 1), (1, 0.5, 0.2))
_HIGHER_MM = (4, 40)
_WIDER_TIMES = (1.03, 1.5)
_MOST_BRANCHES = 2
_TOUCHING_MM = 1.5  # between two inscribed spheres
_FEWEST_NODES = 2  # which give no calibre

_INTO_SKULL_MM = 90  # above the bifurcation, which is past the end of the ECA's trunk
_INTERNAL_SHARE, _EXTERNAL_SHARE = 0.66, 0.4  # of the trunk's calibre, which each usually exceeds
_SHORTEST_EXTERNAL_MM = 14
_LONGEST_STUMP_MM = 30
_BULB_STUMP_SHARE = 0.8  # of the trunk's calibre, which is wider than an ECA

_BRANCH_REACH_MM = 25
_BRANCH_STANDS_OFF_MM = 7
_BRANCH_SHARE = 0.9  # of its parent's calibre, at most
_CROSSING_MM = 8  # between where a vessel that crosses a branch enters and leaves it


@dataclass(frozen=True)
class Naming:
    internal: int  # which of the candidate's branches
    contested: bool  # the signs favour it, but not plainly


def name_branches(
    follower: Follower, fork: Candidate, leftward: int, plaque_mm3: Floats
) -> Naming | None:
    """`leftward` is 1 on the left, -1 on the right and 0 where the side is unknown.

    `plaque_mm3` is the volume of the plaque that lies around each node.
    """
    paths = [branch.path for branch in fork.branches]
    bulbs = [
        _bulb(follower.skeleton, one, other, fork.calibre_mm, plaque_mm3)
        for one, other in (paths, paths[::-1])
    ]
    said = _signs(follower, fork, leftward, bulbs[0] - bulbs[1])
    votes = {sign: weight * said[sign] for sign, weight in _WEIGHTS.items()}
    internal = int(sum(votes.values()) < 0)
    backing = {sign: -vote if internal else vote for sign, vote in votes.items()}
    against = sum(min(backing[sign] + faint, 0) for sign, faint in _FAINT_VOTES.items())
    lead = sum(backing.values()) + against
    ordered = paths[internal], paths[1 - internal]
    own = bulbs[internal], bulbs[1 - internal]
    if lead < _LEAST_VOTE or not _could_be_internal(follower, *ordered, fork, *own):
        return None
    return Naming(internal, contested=lead < _CLEAR_VOTE or fork.merged)


def distal_calibre_mm(
    skeleton: Skeleton, branch: Ints, sibling: Ints, stretch_mm: tuple[float, float] = _DISTAL_MM
) -> float:
    """A branch's calibre past its origin, where it is not swollen by touching its sibling."""
    start_mm = min(stretch_mm[0], skeleton.length_mm(branch) / 2)
    distal = skeleton.between(branch, start_mm, stretch_mm[1])
    apart_mm = cdist(skeleton.centre_mm[distal], skeleton.centre_mm[sibling])
    apart_mm -= skeleton.radius_mm[distal, None] + skeleton.radius_mm[sibling]
    clear = distal[apart_mm.min(axis=1) > _TOUCHING_MM]
    return skeleton.calibre_mm(clear if len(clear) > _FEWEST_NODES else distal, _DISTAL_PERCENTILE)


def side_branches(follower: Follower, branch: Ints, sibling: Ints) -> int:
    """How many thinner arteries leave a branch in the neck, not counting those that cross it."""
    skeleton, neck = follower.skeleton, follower.skeleton.between(branch, *NECK_MM)
    own = np.append(branch, sibling)
    starts = skeleton.leaving(own, np.setdiff1d(neck, sibling))
    twigs = [follower.follow(start, _BRANCH_REACH_MM, Expected()).path for start in starts]
    limit_mm = _BRANCH_SHARE * skeleton.calibre_mm(neck)

    def is_branch(twig: Ints) -> bool:
        offset_mm = skeleton.centre_mm[own] - skeleton.centre_mm[twig[-1]]
        stands_off = np.linalg.norm(offset_mm, axis=1).min() > _BRANCH_STANDS_OFF_MM
        crosses = any(
            skeleton.length_mm(np.array([twig[0], other[0]])) < _CROSSING_MM
            and skeleton.heading(twig) @ skeleton.heading(other) < 0
            for other in twigs
        )
        thin = skeleton.calibre_mm(twig[len(twig) // 2 :]) < limit_mm
        stray = crosses or np.isin(twig[1:], own).any() or skeleton.gaps_on(twig)
        return bool(stands_off and thin and not stray)

    return sum(map(is_branch, twigs))


def _signs(follower: Follower, fork: Candidate, leftward: int, bulb: float) -> dict[str, float]:
    """Each from 1, where it says plainly that the first branch is the ICA, to -1."""
    skeleton, (one, other) = follower.skeleton, fork.branches
    first, second = one.path, other.path
    left, behind, _ = _offset(skeleton, first, second)
    pairs = (first, second), (second, first)
    near = _wider(*(distal_calibre_mm(skeleton, *pair) for pair in pairs))
    far = _wider(*(distal_calibre_mm(skeleton, *pair, _FURTHER_MM) for pair in pairs))
    far *= all(len(skeleton.between(p, *_FURTHER_MM)) > _FEWEST_NODES for p in (first, second))
    # A thinner branch with the plainer bulb has collapsed, or lies beside a dominant ECA.
    trust = float(np.interp(-np.sign(near) * bulb, *_CALIBRE_TRUST_BY_BULB))
    fewer = side_branches(follower, second, first) - side_branches(follower, first, second)
    return {
        "reach": _higher(skeleton, one, other) - _higher(skeleton, other, one),
        "enters the skull": _in_skull(skeleton, one) - _in_skull(skeleton, other),
        "bulb": bulb,
        "branches": float(np.clip(fewer / _MOST_BRANCHES, -1, 1)),
        "calibre": trust * near,
        "calibre further up": trust * far,
        "leaves the scan": _runs_out(skeleton, first, second) - _runs_out(skeleton, second, first),
        "behind": behind,
        "lateral": left * leftward,
    }


def _offset(skeleton: Skeleton, first: Ints, second: Ints) -> Floats:
    """The direction in which the first branch lies from the second, across their course."""
    shared_mm = _POSITION_AT_MM.clip(max=min(map(skeleton.length_mm, (first, second))))
    one_mm, other_mm = (
        skeleton.points_at(path, shared_mm).mean(axis=0) for path in (first, second)
    )
    axis = unit((one_mm + other_mm) / 2 - skeleton.centre_mm[first[0]])
    return unit(one_mm - other_mm - axis * ((one_mm - other_mm) @ axis))


def _wider(one_mm: float, other_mm: float) -> float:
    return ramp(one_mm / other_mm, _WIDER_TIMES) - ramp(other_mm / one_mm, _WIDER_TIMES)


def _higher(skeleton: Skeleton, one: Route, other: Route) -> float:
    """A branch that may have been followed into another vessel gains nothing by that."""
    sure, height_mm = skeleton.between(one.path, 0, one.sure_mm), skeleton.centre_mm[:, 2]
    return ramp(height_mm[sure].max() - height_mm[other.path].max(), _HIGHER_MM)


def _in_skull(skeleton: Skeleton, branch: Route) -> int:
    sure = skeleton.between(branch.path, 0, branch.sure_mm)
    return int(np.ptp(skeleton.centre_mm[sure, 2]) > _INTO_SKULL_MM)


def _runs_out(skeleton: Skeleton, one: Ints, other: Ints) -> int:
    """1 if a branch leaves the scan above where the other ends."""
    above = skeleton.centre_mm[one[-1], 2] > skeleton.centre_mm[other, 2].max()
    return int(above and skeleton.at_edge[one[-1]] and not skeleton.at_edge[other[-1]])


def _could_be_internal(
    follower: Follower, branch: Ints, sibling: Ints, fork: Candidate, bulb: float, other_bulb: float
) -> bool:
    """Beside an occluded ICA, the ECA wins every comparison with a stump or with its own twig."""
    skeleton = follower.skeleton
    if np.ptp(skeleton.centre_mm[branch, 2]) > _INTO_SKULL_MM:
        return True
    external_mm = skeleton.calibre_mm(skeleton.between(sibling, *NECK_MM))
    has_external = (
        external_mm > min(_EXTERNAL_SHARE * fork.calibre_mm, WIDEST_TWIG_MM)
        and skeleton.length_mm(sibling) > _SHORTEST_EXTERNAL_MM
    )
    bulbous = distal_calibre_mm(skeleton, sibling, branch) > _BULB_STUMP_SHARE * fork.calibre_mm
    longest_mm = _LONGEST_STUMP_MM if bulbous else _SHORTEST_EXTERNAL_MM
    stump = skeleton.length_mm(sibling) < longest_mm and not skeleton.at_edge[sibling[-1]]
    if stump and (
        other_bulb > _FILLED_BULB or external_mm > distal_calibre_mm(skeleton, branch, sibling)
    ):
        return False
    wide = distal_calibre_mm(skeleton, branch, sibling) > _INTERNAL_SHARE * fork.calibre_mm
    has_bulb = bulb >= _FILLED_BULB if has_external or wide else bulb > _FILLED_BULB
    return has_external + has_bulb + (wide and (has_external or has_bulb)) > min(
        side_branches(follower, branch, sibling), 1
    )


def _bulb(
    skeleton: Skeleton, branch: Ints, sibling: Ints, trunk_mm: float, plaque_mm3: Floats
) -> float:
    """From 0 to 1. Where a stenosis fills a bulb, its plaque counts with the lumen."""
    origin = skeleton.between(branch, *_BULB_MM)
    distal_mm = distal_calibre_mm(skeleton, branch, sibling)
    origin_mm = skeleton.calibre_mm(skeleton.by_length(origin), _BULB_PERCENTILE)
    least_mm = skeleton.calibre_mm(skeleton.between(branch, 0, _NARROWED_WITHIN_MM), 0)
    narrowed = least_mm < _NARROWED_SHARE * distal_mm
    if narrowed or skeleton.length_mm(branch) < _BULB_MM[1]:
        plaque_mm2 = plaque_mm3[origin].sum() / (_BULB_MM[1] - _BULB_MM[0])
        lumen_mm = skeleton.calibre_mm(origin, 50)
        origin_mm = max(origin_mm, np.sqrt(lumen_mm**2 + 4 / np.pi * plaque_mm2))
    seen = ramp(origin_mm / trunk_mm, _BULB_SHARE_OF_TRUNK)
    seen *= ramp(origin_mm / distal_mm, _BULB_SHARE_OF_DISTAL)
    return max(seen, _FILLED_BULB * narrowed)
