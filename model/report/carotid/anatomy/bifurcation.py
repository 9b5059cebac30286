"""Chooses each vessel's carotid bifurcation among its forks. The limits are ours."""

from dataclasses import replace

import numpy as np

from model.report.carotid.anatomy.candidate import Candidate, down_to_origin
from model.report.carotid.anatomy.fork import TRUNK_MM, Fork, forks_at
from model.report.carotid.anatomy.misfit import misfits
from model.report.carotid.centreline.following import Expected, Follower
from model.report.carotid.centreline.skeleton import Skeleton
from model.scans.points import Floats

_WORST_MISFIT = 3.0
_PLAIN_MISFIT = 1.0  # below which a fork is the bifurcation even if its branches have no names
_POOR_MISFIT = 2.0  # above which a fork is the bifurcation only if its branches have plain names
_CLEAR_LEAD = 0.5  # in misfit, over another fork of the same trunk; twice that over another trunk
_BEST_LIKELIHOOD = 13  # so that the worst fork still outranks any vessel without one

_JUNCTION_WIDTH_MM = (2, 12.5)
_LONGEST_COMMON_MM = 200
_SHORTEST_WHOLE_COMMON_MM = 22  # from its origin
_SAME_FORK_MM = 14  # two forks this close lead to the same stenosis
_NECK_MM = 90  # along a branch
_MOST_KISSING_NODES = 8
_WIDEST_COMMON_MM = 7.5  # a wider trunk may be the brachiocephalic artery
_COMMON_SHARE = 0.85  # of a trunk's calibre: more than an ICA usually keeps
_UNDIMINISHED_SHARE = 0.95
_LAST_BRANCHES_MM = 32
_USUAL_COMMON_MM = 75  # in length, which is more than the ECA's trunk has
_STRAIGHT_SHARE = 0.85  # the chord over the length, which an ICA with its siphon stays below


def find_bifurcations(follower: Follower, plaque_mm3: Floats) -> list[Candidate]:
    """The likeliest fork of each vessel that has one."""
    skeleton, (least_mm, most_mm) = follower.skeleton, _JUNCTION_WIDTH_MM
    forks = [
        _as_candidate(follower, fork, misfit)
        for node in skeleton.junctions
        if least_mm < 2 * skeleton.radius_mm[node] < most_mm
        for fork in forks_at(follower, node)
        if (misfit := sum(misfits(follower, fork, plaque_mm3).values())) < _WORST_MISFIT
    ]
    forks = [fork for fork in forks if not any(_feeds(skeleton, fork, upper) for upper in forks)]
    kept: list[Candidate] = []
    for fork in sorted(forks, key=lambda fork: -fork.likelihood):
        same = [at for at, other in enumerate(kept) if _share_a_vessel(skeleton, fork, other)]
        if not same:
            kept.append(fork)
        elif _rivals(skeleton, fork, kept[same[0]]):
            kept[same[0]] = replace(kept[same[0]], doubtful=True)
    return kept


def is_plain(carotid: Candidate) -> bool:
    return carotid.likelihood > _BEST_LIKELIHOOD - _PLAIN_MISFIT


def fits_poorly(carotid: Candidate) -> bool:
    return carotid.likelihood < _BEST_LIKELIHOOD - _POOR_MISFIT


def _as_candidate(follower: Follower, fork: Fork, misfit: float) -> Candidate:
    skeleton = follower.skeleton
    start = skeleton.segment(fork.below[0], fork.below[1])
    below = follower.follow(start, _LONGEST_COMMON_MM, Expected(-1)).path
    trunk = down_to_origin(skeleton, below)
    # A trunk that meets a large vessel so soon may be a vein that lies along the ICA.
    doubtful = len(trunk) < len(below) and skeleton.length_mm(trunk) < _SHORTEST_WHOLE_COMMON_MM
    likelihood = _BEST_LIKELIHOOD - misfit
    return Candidate(trunk[::-1], fork.calibre_mm, likelihood, fork.branches, fork.merged, doubtful)


def _feeds(skeleton: Skeleton, lower: Candidate, upper: Candidate) -> bool:
    """Whether a common carotid runs on past the lower fork, which is then some other artery's."""
    if upper.likelihood < lower.likelihood - _CLEAR_LEAD:
        return False
    for branch in lower.branches:
        link = branch.path[: np.argmax(branch.path == upper.trunk[-1]) + 1]
        if skeleton.length_mm(link) > _SAME_FORK_MM and link[-2] in upper.trunk:
            link_mm = skeleton.calibre_mm(skeleton.by_length(link[len(link) // 2 :]))
            share = link_mm / min(lower.calibre_mm, _WIDEST_COMMON_MM)
            length_mm, chord_mm = skeleton.length_mm(link), skeleton.length_mm(link[[0, -1]])
            if is_plain(upper) and chord_mm > max(_USUAL_COMMON_MM, _STRAIGHT_SHARE * length_mm):
                return True
            # A dominant ECA is nearly as wide and divides too, but into short branches.
            runs_on = (
                max(skeleton.length_mm(each.path) for each in upper.branches) > _LAST_BRANCHES_MM
            )
            return share > (_COMMON_SHARE if runs_on else _UNDIMINISHED_SHARE)
    return False


def _share_a_vessel(skeleton: Skeleton, one: Candidate, other: Candidate) -> bool:
    """The two sides may share the arch, and touch where they kiss, but no more."""
    if one.trunk[-1] in other.nodes or other.trunk[-1] in one.nodes:
        return True
    first, second = (
        np.concatenate([skeleton.between(branch.path, 0, _NECK_MM) for branch in fork.branches])
        for fork in (one, other)
    )
    return len(np.intersect1d(first, second)) > _MOST_KISSING_NODES


def _rivals(skeleton: Skeleton, fork: Candidate, best: Candidate) -> bool:
    apart_mm = skeleton.length_mm(np.array([fork.trunk[-1], best.trunk[-1]]))
    one_trunk = np.isin(skeleton.between(fork.trunk[::-1], *TRUNK_MM), best.nodes).mean() > 0.5
    beyond = any(fork.trunk[-1] in branch.path for branch in best.branches)
    if one_trunk and (beyond or apart_mm < _SAME_FORK_MM):
        return False
    return fork.likelihood > best.likelihood - _CLEAR_LEAD * (1 if one_trunk else 2)
