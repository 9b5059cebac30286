"""Follows one vessel through the skeleton's junctions, by its direction and its calibre.

A cost of 1 is about that of a turn of 60 degrees, or of a narrowing by a fifth. The weights are
ours, set on the trees of tests/model/report/carotid/trees.py.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise

import numpy as np

from model.report.carotid.centreline.skeleton import Skeleton
from model.scans.points import Floats, Ints, unit

_LOOK_MM = 24  # ahead and back, which is past most stenoses
_JUNCTION_MM = 4  # within which a sphere belongs to the junction and not to one vessel
_TURN_STEPS_MM = np.array([0, 5, 10])  # from the junction
_CALIBRE_PERCENTILE = 80
# For each unit of the ratio's logarithm. Arteries narrow by disease, but do not widen for good.
_NARROWING_COST, _WIDENING_COST = 4.5, 6
_DEAD_END_COST = 2.5  # for a way that ends at once; less for a longer one
_GAP_COST = 1.0
_RETURN_COST = 1.5  # for a way through lumen that the vessel has passed already
_TRESPASS_COST = 3  # for a way into a vessel that is known to be another
_WRONG_WAY_COST = 1.5  # for a way straight down where the vessel should climb, or the reverse
_START_MM = 6  # within which a vessel has no direction of its own yet
_DOUBTFUL_COST = 4.5
_GIVES_UP_AT_COST = 7
_CLEAR_LEAD_COST = 0.35  # of the best way over the next
_ELSEWHERE_MM = 5  # how far apart two ways must end to be two vessels
_MOST_WAYS = 6  # through one neighbour, which bounds the work in a tangle
_GREAT_RADIUS_MM = 6.4  # the arch, where no carotid is followed any further
_BRAIN_FROM_MM = 80  # along a vessel; beyond it, one as thin as a cerebral artery has ended
_CEREBRAL_MM = 3.2


@dataclass(frozen=True, eq=False)
class Route:
    path: Ints
    sure_mm: float = np.inf  # how far it runs before another way is about as likely


@dataclass(frozen=True)
class Expected:
    """What is known of a vessel before it is followed."""

    upward: int = 0  # 1 if it climbs, and -1 if it descends
    may_widen_to_mm: float = 0
    widest_mm: float = np.inf
    avoids: frozenset[int] = frozenset()  # nodes of other vessels


@dataclass(frozen=True, eq=False)
class _Way:
    """The first stretch of a path that leaves a junction."""

    nodes: Ints
    leaving: Floats  # its direction at the junction
    rise: float  # the sine of its slope
    calibre_mm: float
    bend_cost: float
    end_cost: float


@dataclass(frozen=True, eq=False)
class Follower:
    """Remembers the ways from each junction, since many vessels are followed through the same."""

    skeleton: Skeleton
    _ways: dict[tuple[int, int], list[_Way]] = field(default_factory=dict, init=False)

    def follow(self, start: Ints, reach_mm: float, expected: Expected) -> Route:
        """Carries a path on to the vessel's end, or until it is that long."""
        skeleton, path, sure_mm = self.skeleton, start, np.inf
        length_mm = skeleton.length_mm(path)
        while length_mm < reach_mm and not skeleton.at_edge[last := int(path[-1])]:
            onward = _onward(skeleton, path)
            if not onward or last == path[0] or skeleton.radius_mm[last] > _GREAT_RADIUS_MM:
                break
            if len(skeleton.neighbours[last]) > 2:
                back = self._way(path[::-1])
                if length_mm > _BRAIN_FROM_MM and back.calibre_mm < _CEREBRAL_MM:
                    break
                ranked = self._ranked(path, back, onward, expected)
                cost, way = ranked[0]
                if cost > _GIVES_UP_AT_COST:
                    break
                close = (other for each, other in ranked if each < cost + _CLEAR_LEAD_COST)
                rivalled = any(_differ(skeleton, way, other) for other in close)
                if _START_MM < length_mm < sure_mm and (rivalled or cost > _DOUBTFUL_COST):
                    sure_mm = length_mm
                onward = [int(way[1])]
            segment = skeleton.segment(last, onward[0])
            path, length_mm = np.append(path, segment[1:]), length_mm + skeleton.length_mm(segment)
        return Route(path[: max(len(skeleton.between(path, 0, reach_mm)), 2)], sure_mm)

    def joining_cost(self, lower: Ints, upper: Ints) -> float:
        """How unlike one vessel a path and another from its end are."""
        return _joining_cost(self._way(lower[::-1]), self._way(upper), Expected())

    def _ranked(
        self, path: Ints, back: _Way, onward: list[int], expected: Expected
    ) -> list[tuple[float, Ints]]:
        passed, upward = set(path.tolist()), expected.upward

        def cost(way: _Way) -> float:
            total = _joining_cost(back, way, expected) + way.end_cost
            total += _RETURN_COST * (way.nodes[-1] in passed)
            total += _TRESPASS_COST * (way.nodes[-1] in expected.avoids)
            return total + _WRONG_WAY_COST * (abs(upward) - upward * way.rise) / 2

        ways = [way for node in onward for way in self._ways_through(int(path[-1]), node)]
        return sorted(((cost(way), way.nodes) for way in ways), key=lambda pair: pair[0])

    def _ways_through(self, junction: int, node: int) -> list[_Way]:
        if (junction, node) not in self._ways:
            walks = _walks(self.skeleton, self.skeleton.segment(junction, node))
            self._ways[junction, node] = list(map(self._way, islice(walks, _MOST_WAYS)))
        return self._ways[junction, node]

    def _way(self, path: Ints) -> _Way:
        skeleton, along_mm = self.skeleton, self.skeleton.along_mm(path)
        nodes = path[: max(int(np.searchsorted(along_mm, _LOOK_MM)), 2)]
        leaving, later = unit(np.diff(skeleton.points_at(nodes, _TURN_STEPS_MM), axis=0))
        own = nodes[min(int(np.searchsorted(along_mm, _JUNCTION_MM)), len(nodes) - 1) :]
        shortfall = 0 if skeleton.at_edge[path[-1]] else max(0, 1 - along_mm[-1] / _LOOK_MM)
        return _Way(
            nodes,
            leaving,
            float(skeleton.heading(nodes)[2]),
            skeleton.calibre_mm(own, _CALIBRE_PERCENTILE),
            bend_cost=2 * (1 - float(leaving @ later)) if later.any() else 0,
            end_cost=_DEAD_END_COST * shortfall + _GAP_COST * bool(skeleton.gaps_on(nodes)),
        )


def _joining_cost(back: _Way, way: _Way, expected: Expected) -> float:
    turn = 2 * (1 + float(back.leaving @ way.leaving))
    calibre_mm = min(back.calibre_mm, expected.widest_mm)
    widening = math.log(way.calibre_mm / max(calibre_mm, expected.may_widen_to_mm))
    narrowing = math.log(calibre_mm / way.calibre_mm)
    return turn + way.bend_cost + max(_WIDENING_COST * widening, _NARROWING_COST * narrowing, 0)


def _onward(skeleton: Skeleton, path: Ints) -> list[int]:
    """A coil may pass a place twice, but no vessel turns back on its own track or goes round."""
    nodes = path.tolist()
    came_from = {one for one, other in pairwise(nodes) if other == nodes[-1]}
    return [
        node
        for node in skeleton.neighbours[nodes[-1]]
        if node not in came_from and node != nodes[0] and nodes.count(node) < 2
    ]


def _walks(skeleton: Skeleton, walk: Ints) -> Iterator[Ints]:
    """Every way on from this one, the widest first."""
    passed = set(walk.tolist())
    onward = [node for node in skeleton.neighbours[walk[-1]] if node not in passed]
    if not onward or skeleton.at_edge[walk[-1]] or skeleton.length_mm(walk) >= _LOOK_MM:
        yield walk
        return
    for node in sorted(onward, key=lambda node: -skeleton.radius_mm[node]):
        yield from _walks(skeleton, np.append(walk, skeleton.segment(walk[-1], node)[1:]))


def _differ(skeleton: Skeleton, one: Ints, other: Ints) -> bool:
    """Whether they part here and lead to different places."""
    if one[1] == other[1]:
        return False
    apart_mm = np.linalg.norm(skeleton.centre_mm[one, None] - skeleton.centre_mm[other], axis=2)
    return bool(min(apart_mm[-1].min(), apart_mm[:, -1].min()) > _ELSEWHERE_MM)
