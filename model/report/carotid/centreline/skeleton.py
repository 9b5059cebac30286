"""The lumen's skeleton: the spheres that lie on a centreline, and which of them adjoin.

It has no root and may hold loops, since vessels touch and the circle of Willis joins both sides.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from model.report.carotid.centreline.spheres import InscribedSpheres
from model.report.carotid.centreline.voxel_graph import search
from model.scans.points import Flags, Floats, Ints, arc_mm, dot, unit

_HEALTHY_PERCENTILE = 70  # of a stretch's radii: above a stenosis, and below a junction's bulge
_TURN_OVER_MM = 5
_REPEATS_PER_MM = 4  # of a node's radius, which is about the length that it stands for
_VOXEL_STEPS_MM = 0.4  # by which the steps of a voxel wall narrow an inscribed sphere


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A node is a sphere's number, and a path is an array of nodes."""

    spheres: InscribedSpheres
    neighbours: dict[int, list[int]]
    at_edge: Flags  # of the scan, by sphere
    gaps: frozenset[tuple[int, int]] = frozenset()  # edges across no lumen, in both orders
    _segments: dict[tuple[int, int], Ints] = field(default_factory=dict, init=False)

    @property
    def centre_mm(self) -> Floats:
        return self.spheres.centre_mm

    @property
    def radius_mm(self) -> Floats:
        return self.spheres.radius_mm

    @cached_property
    def tips(self) -> list[int]:
        return [node for node, others in self.neighbours.items() if len(others) == 1]

    @cached_property
    def junctions(self) -> list[int]:
        return [node for node, others in self.neighbours.items() if len(others) > 2]

    @cached_property
    def sphere_node(self) -> Ints:
        """The node that each sphere, on a centreline or beside one, belongs to."""
        spheres, nodes = self.spheres, np.array(list(self.neighbours))
        count = len(spheres.radius_mm)
        return nodes[search(spheres.links, spheres.link_mm, count, nodes, np.zeros(len(nodes)))[2]]

    @cached_property
    def meetings(self) -> Ints:
        """[2, pairs] of nodes whose shares of the lumen touch, in both orders."""
        pairs = self.sphere_node[np.hstack([self.spheres.links, self.spheres.contacts])]
        return np.hstack([pairs, pairs[::-1]])

    def segment(self, start: int, first: int) -> Ints:
        """From a node, through one of its neighbours, to a junction, a tip or the scan's edge."""
        if (start, first) not in self._segments:
            path = [start, first]
            while len(others := self.neighbours[path[-1]]) == 2 and path[-1] != start:
                if self.at_edge[path[-1]] and not self.at_edge[path[-2]]:
                    break
                path.append(others[1] if others[0] == path[-2] else others[0])
            self._segments[start, first] = np.array(path)
        return self._segments[start, first]

    def leaving(self, own: Ints, stretch: Ints) -> list[Ints]:
        """The segments that start on a stretch of a vessel, and are no part of the vessel."""
        nodes = set(own.tolist())
        return [
            self.segment(node, other)
            for node in stretch[stretch != own[-1]].tolist()
            for other in self.neighbours[node]
            if other not in nodes
        ]

    def gaps_on(self, path: Ints) -> list[int]:
        """The places on a path from which its next step crosses no lumen."""
        return [at for at, edge in enumerate(pairwise(path.tolist())) if edge in self.gaps]

    def along_mm(self, path: Ints) -> Floats:
        return arc_mm(self.centre_mm[path])

    def length_mm(self, path: Ints) -> float:
        return float(self.along_mm(path)[-1])

    def between(self, path: Ints, start_mm: float, stop_mm: float) -> Ints:
        """That stretch of a path, or the path's last node if it is too short."""
        first, stop = np.searchsorted(self.along_mm(path), (start_mm, stop_mm)).tolist()
        first = min(first, len(path) - 1)
        return path[first : max(stop, first + 1)]

    def points_at(self, path: Ints, at_mm: Floats) -> Floats:
        along_mm = self.along_mm(path)
        return np.stack([np.interp(at_mm, along_mm, axis) for axis in self.centre_mm[path].T], 1)

    def calibre_mm(self, path: Ints, percentile: float = _HEALTHY_PERCENTILE) -> float:
        """A rough diameter, for telling vessels apart. It is never reported."""
        radii_mm = np.sort(self.radius_mm[path])
        return 2 * float(radii_mm[round(percentile / 100 * (len(path) - 1))]) + _VOXEL_STEPS_MM

    def by_length(self, path: Ints) -> Ints:
        """With wide nodes repeated: nodes crowd in a stenosis, which would outvote the rest."""
        return np.repeat(path, np.ceil(_REPEATS_PER_MM * self.radius_mm[path]).astype(int))

    def turns_deg(self, path: Ints) -> Floats:
        """By how much the path turns at each node, over a few millimetres to either side."""
        along_mm, here_mm = self.along_mm(path), self.centre_mm[path]
        before = unit(here_mm - self.points_at(path, along_mm - _TURN_OVER_MM))
        after = unit(self.points_at(path, along_mm + _TURN_OVER_MM) - here_mm)
        inner = (along_mm > _TURN_OVER_MM) & (along_mm < along_mm[-1] - _TURN_OVER_MM)
        return np.degrees(np.arccos(dot(before, after).clip(-1, 1))) * inner

    def heading(self, path: Ints) -> Floats:
        return unit(self.centre_mm[path[-1]] - self.centre_mm[path[0]])
