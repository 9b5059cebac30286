"""Vessel trees: the spheres on a centreline, each pointing to the one upstream of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from model.report.carotid.centreline.spheres import InscribedSpheres
from model.report.carotid.centreline.voxel_graph import search
from model.scans.points import Floats, Ints, arc_mm, unit


@dataclass(frozen=True, eq=False)
class Tree:
    """Every tree in the mask. A path is an array of sphere numbers."""

    spheres: InscribedSpheres
    parent: dict[int, int]  # -1 at a root

    @cached_property
    def roots(self) -> list[int]:
        return [node for node, parent in self.parent.items() if parent < 0]

    @cached_property
    def children(self) -> dict[int, list[int]]:
        """Each node's children, the one that carries the vessel on first."""
        children: dict[int, list[int]] = {node: [] for node in self.parent}
        for node, parent in self.parent.items():
            if parent >= 0:
                children[parent].append(node)
        order = list(self.roots)
        for node in order:
            order.extend(children[node])
        weight: dict[int, float] = {}
        for node in reversed(order):
            children[node].sort(key=lambda child: -weight[child])
            onward = weight[children[node][0]] if children[node] else 0
            # Flow goes with the fourth power, so a short trunk outweighs a long twig.
            weight[node] = onward + self.spheres.radius_mm[node] ** 4
        return children

    @cached_property
    def sphere_node(self) -> Ints:
        """The node that each sphere, on a centreline or beside one, belongs to."""
        spheres = self.spheres
        starts = np.array(list(self.parent))
        count = len(spheres.radius_mm)
        return starts[
            search(spheres.links, spheres.link_mm, count, starts, np.zeros(len(starts)))[2]
        ]

    @cached_property
    def meetings(self) -> Ints:
        """[2, pairs] of nodes whose shares of the lumen touch, in both orders."""
        pairs = self.sphere_node[
            np.concatenate([self.spheres.links, self.spheres.contacts], axis=1)
        ]
        return np.concatenate([pairs, pairs[::-1]], axis=1)

    def downstream(self, node: int) -> Ints:
        path = [node]
        while self.children[path[-1]]:
            path.append(self.children[path[-1]][0])
        return np.array(path)

    def upstream(self, node: int) -> Ints:
        path = [node]
        while self.parent[path[-1]] >= 0:
            path.append(self.parent[path[-1]])
        return np.array(path)

    def subtree(self, node: int) -> Ints:
        nodes = [node]
        for member in nodes:
            nodes.extend(self.children[member])
        return np.array(nodes)

    def side_branches(self, path: Ints) -> list[int]:
        """The first node of each branch of some length that leaves the path."""
        starts = [child for node in path for child in self.children[node][1:]]
        return [start for start in starts if self.along_mm(self.downstream(start))[-1] > 6]

    def along_mm(self, path: Ints) -> Floats:
        return arc_mm(self.spheres.centre_mm[path])

    def between(self, path: Ints, start_mm: float, stop_mm: float) -> Ints:
        """That stretch of a path, or the path's last node if it is too short."""
        along = self.along_mm(path)
        first = min(int(np.searchsorted(along, start_mm)), len(path) - 1)
        return path[first : max(int(np.searchsorted(along, stop_mm)), first + 1)]

    def calibre_mm(self, path: Ints, percentile: float = 70) -> float:
        """A rough healthy diameter. Spheres sit a little off centre, so they read small."""
        return 2 * float(np.percentile(self.spheres.radius_mm[path], percentile)) + 0.5

    def distal_calibre_mm(self, branch: Ints) -> float:
        """A branch's calibre past its origin, where a bulb or a stenosis may lie."""
        return self.calibre_mm(self.between(branch, min(20, self.along_mm(branch)[-1] / 2), 50))

    def heading(self, path: Ints) -> Floats:
        return unit(self.spheres.centre_mm[path[-1]] - self.spheres.centre_mm[path[0]])
