"""The three vessels that meet at a junction, followed as if they were a CCA and its branches.

The limits are ours, set on the trees of tests/model/report/carotid/trees.py.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from model.report.carotid.anatomy.candidate import WIDEST_CAROTID_MM
from model.report.carotid.centreline.following import Expected, Follower, Route
from model.report.carotid.centreline.skeleton import Skeleton
from model.scans.points import Ints

TRUNK_MM = (3, 45)  # from the fork: the stretch that gives the trunk's calibre
NARROWEST_TRUNK_MM = 3.8
SHORTEST_BRANCH_MM = 6
_LONGEST_STENOSIS_MM = 22  # a longer thin stretch is a thin vessel
_LONGEST_BRANCH_MM = 170
_BRANCH_START_MM = 25
_BRANCH_SHARES = (0.6, 0.82)  # of the trunk's calibre: what a branch may regain, and keep at most
_LONGEST_FUSION_MM = 30
_MERGED_WITHIN_MM = 50
_CLEAR_OWNER_COST = 0.5


@dataclass(frozen=True, eq=False)
class Fork:
    below: Ints  # down the trunk
    calibre_mm: float  # the trunk's
    branches: tuple[Route, ...]
    merged: bool  # the two branches run into each other


def forks_at(follower: Follower, node: int) -> Iterator[Fork]:
    skeleton = follower.skeleton
    starts = [skeleton.segment(node, other) for other in skeleton.neighbours[node]]
    for start in starts:
        thin = skeleton.calibre_mm(start, 100) < NARROWEST_TRUNK_MM
        if thin and skeleton.length_mm(start) > _LONGEST_STENOSIS_MM:
            continue
        below = follower.follow(start, TRUNK_MM[1], Expected(upward=-1)).path
        calibre_mm = skeleton.calibre_mm(skeleton.between(below, *TRUNK_MM))
        descends = skeleton.heading(below)[2] < 0 and skeleton.length_mm(below) > TRUNK_MM[0]
        if descends and NARROWEST_TRUNK_MM < calibre_mm < WIDEST_CAROTID_MM:
            others = [other for other in starts if other is not start]
            for branches, merged in _pairs(follower, others, calibre_mm):
                if min(skeleton.length_mm(each.path) for each in branches) > SHORTEST_BRANCH_MM:
                    yield Fork(below, calibre_mm, branches, merged)


def _pairs(
    follower: Follower, starts: list[Ints], trunk_mm: float
) -> Iterator[tuple[tuple[Route, ...], bool]]:
    """No branch may turn down into the start of another."""
    expected = Expected(1, _BRANCH_SHARES[0] * trunk_mm, _BRANCH_SHARES[1] * trunk_mm)
    begun = [set(follower.follow(s, _BRANCH_START_MM, expected).path.tolist()) for s in starts]
    every = frozenset().union(*begun)
    routes = [
        follower.follow(start, _LONGEST_BRANCH_MM, replace(expected, avoids=every - own))
        for start, own in zip(starts, begun, strict=True)
    ]
    for one, other in combinations(routes, 2):
        lower = follower.skeleton.between(one.path[1:], 0, _MERGED_WITHIN_MM)
        yield _parted(follower, [one, other], expected), bool(np.isin(lower, other.path).any())


def _parted(follower: Follower, routes: list[Route], expected: Expected) -> tuple[Route, ...]:
    """Where both take the same way on, the one that it suits less takes another, or ends."""
    skeleton = follower.skeleton
    if _part_again(skeleton, routes[0].path, routes[1].path):
        return tuple(routes)
    paths = [route.path for route in routes]
    meets = [_shared(path, other)[0] for path, other in zip(paths, paths[::-1], strict=True)]
    lower = [path[: at + 1] for path, at in zip(paths, meets, strict=True)]
    upper = [path[at:] for path, at in zip(paths, meets, strict=True)]
    costs = [follower.joining_cost(*parts) for parts in zip(lower, upper, strict=True)]
    loser, owner = int(np.argmax(costs)), 1 - int(np.argmax(costs))
    avoiding = replace(expected, avoids=frozenset(paths[owner].tolist()))
    path = follower.follow(lower[loser], _LONGEST_BRANCH_MM, avoiding).path
    parts = _part_again(skeleton, path, paths[owner])
    met_mm = [min(r.sure_mm, skeleton.length_mm(p)) for r, p in zip(routes, lower, strict=True)]
    routes[loser] = Route(path if parts else lower[loser][:-1], met_mm[loser])
    if abs(costs[0] - costs[1]) < _CLEAR_OWNER_COST:
        routes[owner] = Route(paths[owner], met_mm[owner])
    return tuple(routes)


def _shared(path: Ints, other: Ints) -> Ints:
    return np.flatnonzero(np.isin(path[1:], other[1:])) + 1


def _part_again(skeleton: Skeleton, one: Ints, other: Ints) -> bool:
    """Whether two branches run as one for only a short way, if at all."""
    shared = _shared(one, other)
    if not len(shared):
        return True
    fused_mm = skeleton.length_mm(one[shared[0] : shared[-1] + 1])
    return fused_mm < _LONGEST_FUSION_MM and one[-1] not in other and other[-1] not in one
