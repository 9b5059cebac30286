"""From linked spheres to trees that run with the blood, across short gaps too."""

import numpy as np
from scipy.spatial import KDTree

from model.report.carotid.centreline.spheres import InscribedSpheres
from model.report.carotid.centreline.tree import Tree
from model.report.carotid.centreline.voxel_graph import PLAQUE, pieces, search
from model.scans.points import Ints, sample, unit
from model.scans.volume import Volume

_BRANCH_STICKS_OUT_MM = 3
_LONGEST_GAP_MM = 20
_INLET_DESCENT_MM = 35
_INLET_CALIBRE_MM = 2.6


def trace_tree(spheres: InscribedSpheres, mask: Volume) -> Tree:
    piece = pieces(spheres.links, len(spheres.radius_mm))
    widest_mm = np.zeros(piece.max() + 1)
    np.maximum.at(widest_mm, piece, spheres.radius_mm)
    slight = spheres.radius_mm < 0.5 * widest_mm[piece]
    order = np.lexsort([spheres.centre_mm[:, 2], slight])
    lowest = order[np.unique(piece[order], return_index=True)[1]]
    return _bridge_gaps(_grow(spheres, _inlets(_grow(spheres, lowest))), mask)


def _grow(spheres: InscribedSpheres, roots: Ints) -> Tree:
    """From the farthest sphere inwards, traces a branch from each that no branch accounts for."""
    centre_mm, radius_mm = spheres.centre_mm, spheres.radius_mm
    link_cost = spheres.link_mm * (1 + 1 / spheres.waist_mm.clip(min=0.3))
    # Inlets race as if all had started from one height, so that they meet at the top.
    head_start = -2 * centre_mm[roots, 2]
    cost, previous, root = search(spheres.links, link_cost, len(radius_mm), roots, head_start)
    index = KDTree(centre_mm)
    parent: dict[int, int] = {}
    inside = np.full(len(radius_mm), -1)  # the node whose sphere holds this one's centre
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
    return Tree(spheres, parent)


def _inlets(tree: Tree) -> Ints:
    """Where blood enters, judged from trees that were grown from their lowest points."""
    height_mm = tree.spheres.centre_mm[:, 2]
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


def _bridge_gaps(tree: Tree, mask: Volume) -> Tree:
    """Hangs each stretch of vessel on the one that it points back to, across a gap or plaque."""
    centre_mm, radius_mm = tree.spheres.centre_mm, tree.spheres.radius_mm
    vessels = [root for root in tree.roots if tree.along_mm(tree.downstream(root))[-1] > 6]
    parent = dict(tree.parent)
    lower = np.empty(0, np.intp)
    for root in sorted(vessels, key=lambda root: centre_mm[root, 2]):
        start = tree.between(tree.downstream(root), 0, 12)
        offset = centre_mm[root] - centre_mm[lower]
        apart_mm = np.linalg.norm(offset, axis=1)
        is_tip = np.array([not tree.children[node] for node in lower.tolist()], bool)
        gap_mm = apart_mm - radius_mm[lower] - radius_mm[root]
        aligned = unit(offset) @ tree.heading(start)  # the cosine of the turn across the gap
        fits = np.where(
            is_tip,
            (gap_mm < _LONGEST_GAP_MM) & (aligned > 0.6),
            (gap_mm < _LONGEST_GAP_MM / 2) & (aligned > 0.85),
        )
        behind = np.flatnonzero((gap_mm < _LONGEST_GAP_MM) & (aligned > 0.3))
        way = sample(
            mask, centre_mm[root] - np.linspace(0, 1, 20)[:, None, None] * offset[behind], 0
        )
        fits[behind] |= (way > 0).all(axis=0) & (way == PLAQUE).any(axis=0)
        if fits.any():
            misfit = apart_mm * (3 - 2 * aligned) * np.where(is_tip, 1, 2)
            parent[root] = int(lower[fits][misfit[fits].argmin()])
        lower = np.concatenate([lower, tree.subtree(root)])
    return Tree(tree.spheres, parent)
