"""Vessel trees: the balls on a centreline, each pointing to the one upstream of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from model.report.carotid.balls import Balls
from model.report.carotid.cells import Floats, Ints, pieces, search

_BRANCH_STICKS_OUT_MM = 3
_LONGEST_GAP_MM = 20
_INLET_DESCENT_MM = 35
_INLET_CALIBRE_MM = 2.6


@dataclass(frozen=True, eq=False)
class Tree:
    """Every tree in the mask. A path is an array of ball numbers."""

    balls: Balls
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
            weight[node] = onward + self.balls.radius_mm[node] ** 4
        return children

    @cached_property
    def ball_node(self) -> Ints:
        """The node that each ball, on a centreline or beside one, belongs to."""
        balls = self.balls
        starts = np.array(list(self.parent))
        count = len(balls.radius_mm)
        return starts[search(balls.links, _link_mm(balls), count, starts, np.zeros(len(starts)))[2]]

    @cached_property
    def meetings(self) -> Ints:
        """[2, pairs] of nodes whose shares of the lumen touch, in both orders."""
        pairs = self.ball_node[np.concatenate([self.balls.links, self.balls.contacts], axis=1)]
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
        return arc_mm(self.balls.centre_mm[path])

    def between(self, path: Ints, start_mm: float, stop_mm: float) -> Ints:
        """That stretch of a path, or the path's last node if it is too short."""
        along = self.along_mm(path)
        first = min(int(np.searchsorted(along, start_mm)), len(path) - 1)
        return path[first : max(int(np.searchsorted(along, stop_mm)), first + 1)]

    def calibre_mm(self, path: Ints) -> float:
        """A rough healthy diameter. Balls sit a little off centre, so they read small."""
        return 2 * float(np.percentile(self.balls.radius_mm[path], 70)) + 0.5

    def heading(self, path: Ints) -> Floats:
        return unit(self.balls.centre_mm[path[-1]] - self.balls.centre_mm[path[0]])


def arc_mm(points_mm: Floats) -> Floats:
    return np.concatenate([[0], np.linalg.norm(np.diff(points_mm, axis=0), axis=1).cumsum()])


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)


def grow_tree(balls: Balls) -> Tree:
    piece = pieces(balls.links, len(balls.radius_mm))
    widest_mm = np.zeros(piece.max() + 1)
    np.maximum.at(widest_mm, piece, balls.radius_mm)
    slight = balls.radius_mm < 0.5 * widest_mm[piece]
    order = np.lexsort([balls.centre_mm[:, 2], slight])
    lowest = order[np.unique(piece[order], return_index=True)[1]]
    return _bridge_gaps(_grow(balls, _inlets(_grow(balls, lowest))))


def _link_mm(balls: Balls) -> Floats:
    return np.linalg.norm(np.subtract(*balls.centre_mm[balls.links]), axis=1)


def _grow(balls: Balls, roots: Ints) -> Tree:
    """From the farthest ball inwards, traces a branch from each that no branch accounts for."""
    centre_mm, radius_mm = balls.centre_mm, balls.radius_mm
    link_cost = _link_mm(balls) * (1 + 1 / balls.waist_mm.clip(min=0.3))
    # Inlets race as if all had started from one height, so that they meet at the top.
    head_start = -2 * centre_mm[roots, 2]
    cost, previous, root = search(balls.links, link_cost, len(radius_mm), roots, head_start)
    index = KDTree(centre_mm)
    parent: dict[int, int] = {}
    inside = np.full(len(radius_mm), -1)  # the node whose ball holds this one's centre
    explained = np.zeros(len(radius_mm), bool)
    for node in np.argsort(-cost).tolist():
        if explained[node]:
            continue
        branch = []
        while node >= 0 and inside[node] < 0:
            branch.append(node)
            node = int(previous[node])
        if not branch:
            continue
        parent.update(
            zip(branch, [*branch[1:], int(inside[node]) if node >= 0 else -1], strict=True)
        )
        for node in branch:
            reach_mm = radius_mm[node] + _BRANCH_STICKS_OUT_MM
            near = np.array(index.query_ball_point(centre_mm[node], reach_mm))
            near = near[root[near] == root[node]]
            apart_mm = np.linalg.norm(centre_mm[near] - centre_mm[node], axis=1)
            explained[near[apart_mm + radius_mm[near] < reach_mm]] = True
            inside[near[(apart_mm < 0.7 * radius_mm[node]) & (inside[near] < 0)]] = node
        inside[branch] = branch
    return Tree(balls, parent)


def _inlets(tree: Tree) -> Ints:
    """Where blood enters, judged from trees that were grown from their lowest points."""
    height_mm = tree.balls.centre_mm[:, 2]
    inlets = []
    for root in tree.roots:
        # The lowest point of a sagging or tapering vessel is not its end.
        limbs = [tree.downstream(child) for child in tree.children[root][1:]]
        level = [limb for limb in limbs if height_mm[limb].max() < height_mm[root] + 15]
        inlets.append(level[0][-1] if level else root)
    for tip in (node for node, children in tree.children.items() if not children):
        # A neck artery that was reached from above, through the circle of Willis.
        path = tree.upstream(tip)
        descends = height_mm[path].max() - height_mm[tip] > _INLET_DESCENT_MM
        if descends and tree.calibre_mm(tree.between(path, 0, 15)) > _INLET_CALIBRE_MM:
            inlets.append(tip)
    return np.unique(inlets)


def _bridge_gaps(tree: Tree) -> Tree:
    """Hangs each stretch of vessel on the one that it points back to across a short gap."""
    centre_mm, radius_mm = tree.balls.centre_mm, tree.balls.radius_mm
    vessels = [root for root in tree.roots if tree.along_mm(tree.downstream(root))[-1] > 6]
    parent = dict(tree.parent)
    lower = np.empty(0, np.intp)
    for root in sorted(vessels, key=lambda root: centre_mm[root, 2]):
        start = tree.between(tree.downstream(root), 0, 12)
        offset = centre_mm[root] - centre_mm[lower]
        apart_mm = np.linalg.norm(offset, axis=1)
        is_tip = np.array([not tree.children[node] for node in lower.tolist()], bool)
        gap_mm = apart_mm - radius_mm[lower] - radius_mm[root]
        aligned = unit(offset) @ tree.heading(start)
        fits = np.where(
            is_tip,
            (gap_mm < _LONGEST_GAP_MM) & (aligned > 0.6),
            (gap_mm < _LONGEST_GAP_MM / 2) & (aligned > 0.85),
        )
        if fits.any():
            misfit = apart_mm * (3 - 2 * aligned) * np.where(is_tip, 1, 2)
            parent[root] = int(lower[fits][misfit[fits].argmin()])
        lower = np.concatenate([lower, tree.subtree(root)])
    return Tree(tree.balls, parent)
