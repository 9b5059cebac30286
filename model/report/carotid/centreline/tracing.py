"""From linked spheres to a skeleton, with its loops closed and its short gaps bridged.

The thresholds are ours, set on the trees of tests/model/report/carotid/trees.py.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from nibabel.affines import apply_affine
from scipy.spatial import KDTree

from model.report.carotid.centreline.skeleton import Skeleton
from model.report.carotid.centreline.spheres import InscribedSpheres
from model.report.carotid.centreline.voxel_graph import PLAQUE, pieces, search
from model.scans.points import Floats, Ints, sample, unit
from model.scans.volume import Volume

_BRANCH_STICKS_OUT_MM = 3  # beyond its parent's wall; less is a bump
_INSIDE_SHARE = 0.7  # of a sphere's radius, within which a branch has reached it
_THINNEST_WAIST_MM = 0.3  # so that a passage of one voxel costs much, but not everything
_MOST_OFF_AXIS = 1.5  # the ratio of radii beyond which a sphere is a thin branch, and costs no more
_RIM_SHARE = 0.8  # of a vessel's radius: smaller spheres at its end lie in the rim of the cut
_EDGE_MM = 1.2  # from the last voxel of the scan, within which a vessel leaves it
_TIP_MM = 10  # the stretch that shows which way a tip points
_AHEAD_BIAS = 1.3  # less the cosine, times a distance: a tip prefers what lies straight ahead
_SHORTEST_LOOP_MM = 14  # a shorter one runs within a single lumen
_SHORTEST_FRAGMENT_MM = 6  # a shorter piece points nowhere
_LONGEST_GAP_MM = {"tip": 20, "side": 8}  # by what a tip points to
_LEAST_COSINE = {"lumen": 0.0, "plaque": 0.3, "tip": 0.6, "side": 0.85}  # of the turn to reach it
_SAMPLES_IN_GAP = 20

Edge = tuple[int, int]


def trace_skeleton(spheres: InscribedSpheres, mask: Volume) -> Skeleton:
    index_xyz = apply_affine(np.linalg.inv(mask.affine), spheres.centre_mm)
    inward = np.minimum(index_xyz, np.array(mask.voxels.shape[::-1]) - 1 - index_xyz)
    at_edge = (inward * mask.spacing_zyx_mm[::-1] < _EDGE_MM).any(axis=1)
    tree = Skeleton(spheres, _trace_trees(spheres), at_edge)
    closed = replace(tree, neighbours=_joined(tree, _loop_edges(tree)))
    gaps = _gap_edges(closed, mask)
    both_ways = frozenset(gaps | {(other, one) for one, other in gaps})
    return replace(closed, neighbours=_joined(closed, gaps), gaps=both_ways)


def without_rim(skeleton: Skeleton, path: Ints) -> Ints:
    """Where a vessel is cut, its first spheres sit in the rim of the cut and not on the axis."""
    radius_mm = skeleton.radius_mm[path]
    near_end = skeleton.along_mm(path) < 2.5 * radius_mm + _BRANCH_STICKS_OUT_MM
    return path[np.argmax(radius_mm >= _RIM_SHARE * radius_mm[near_end].max()) :]


def _trace_trees(spheres: InscribedSpheres) -> dict[int, list[int]]:
    """From the farthest sphere inwards, traces a branch from each that no branch accounts for."""
    centre_mm, radius_mm, count = spheres.centre_mm, spheres.radius_mm, len(spheres.radius_mm)
    widest = np.unique(pieces(spheres.links, count), return_index=True)[1]
    link_cost = spheres.link_mm * (1 + 1 / spheres.waist_mm.clip(min=_THINNEST_WAIST_MM))
    # Where a wider sphere adjoins, the shortest way would cut the corner through a lesser lobe.
    widest_mm = radius_mm.copy()
    np.maximum.at(widest_mm, spheres.links[1], radius_mm[spheres.links[0]])
    link_cost *= ((widest_mm / radius_mm).clip(max=_MOST_OFF_AXIS) ** 2)[spheres.links].mean(axis=0)
    cost, previous, root = search(spheres.links, link_cost, count, widest, np.zeros(len(widest)))
    index = KDTree(centre_mm)
    neighbours: dict[int, list[int]] = {}
    inside = np.full(count, -1)  # the node whose sphere holds this one's centre
    explained = np.zeros(count, bool)
    for node in np.argsort(-cost, kind="stable").tolist():
        if explained[node]:
            continue
        branch = []
        while node >= 0 and inside[node] < 0:
            branch.append(node)
            node = int(previous[node])
        if not branch:
            continue
        neighbours |= {each: [] for each in branch}
        joined = branch + [int(inside[node])] * (node >= 0)
        for one, other in pairwise(joined):
            neighbours[one].append(other)
            neighbours[other].append(one)
        reach_mm = radius_mm[branch] + _BRANCH_STICKS_OUT_MM
        found = index.query_ball_point(centre_mm[branch], reach_mm)
        near, own = np.concatenate(found), np.repeat(branch, list(map(len, found)))
        near, own = near[root[near] == root[own]], own[root[near] == root[own]]
        apart_mm = np.linalg.norm(centre_mm[near] - centre_mm[own], axis=1)
        explained[near[apart_mm + radius_mm[near] < radius_mm[own] + _BRANCH_STICKS_OUT_MM]] = True
        holds = np.flatnonzero((apart_mm < _INSIDE_SHARE * radius_mm[own]) & (inside[near] < 0))
        holds = holds[np.argsort(-apart_mm[holds])]  # so that the nearest is written last
        inside[near[holds]] = own[holds]
        inside[branch] = branch
    return neighbours


def _joined(skeleton: Skeleton, edges: set[Edge]) -> dict[int, list[int]]:
    neighbours = {node: list(others) for node, others in skeleton.neighbours.items()}
    for one, other in sorted(edges):
        neighbours[one].append(other)
        neighbours[other].append(one)
    return neighbours


def _outward(skeleton: Skeleton, tip: int) -> Floats:
    segment = skeleton.segment(tip, skeleton.neighbours[tip][0])
    return -skeleton.heading(segment[: max(len(skeleton.between(segment, 0, _TIP_MM)), 2)])


def _loop_edges(tree: Skeleton) -> set[Edge]:
    """A tree cuts each loop somewhere, and leaves there a tip that ends against more lumen."""
    ours, theirs = tree.meetings
    edges = set()
    for tip in tree.tips:
        end = _within(tree, tip, tree.radius_mm[tip] + 1)
        met = np.setdiff1d(theirs[np.isin(ours, end)], _within(tree, tip, _SHORTEST_LOOP_MM))
        if len(met):
            offset_mm = tree.centre_mm[met] - tree.centre_mm[tip]
            cosine = unit(offset_mm) @ _outward(tree, tip)
            best = (np.linalg.norm(offset_mm, axis=1) * (_AHEAD_BIAS - cosine)).argmin()
            if cosine[best] > _LEAST_COSINE["lumen"] or met[best] in tree.tips:
                edges.add((min(tip, int(met[best])), max(tip, int(met[best]))))
    return edges


def _within(skeleton: Skeleton, start: int, reach_mm: float) -> list[int]:
    """The nodes that lie within that distance along the skeleton."""
    distance_mm, nodes = {start: 0.0}, [start]
    for node in nodes:
        for other in skeleton.neighbours[node]:
            if other not in distance_mm:
                step_mm = np.linalg.norm(skeleton.centre_mm[other] - skeleton.centre_mm[node])
                distance_mm[other] = distance_mm[node] + float(step_mm)
                if distance_mm[other] <= reach_mm:
                    nodes.append(other)
    return nodes


def _gap_edges(skeleton: Skeleton, mask: Volume) -> set[Edge]:
    """Joins each tip to the vessel that it points to, across background or through plaque."""
    centre_mm, radius_mm, piece = skeleton.centre_mm, skeleton.radius_mm, skeleton.spheres.piece
    span_mm = {p: np.ptp(centre_mm[piece == p], axis=0).max() for p in np.unique(piece).tolist()}
    nodes = np.array([n for n in skeleton.neighbours if span_mm[piece[n]] > _SHORTEST_FRAGMENT_MM])
    tips = np.intersect1d(skeleton.tips, nodes).astype(np.intp)
    tips = tips[~skeleton.at_edge[tips]]
    outward = np.zeros_like(centre_mm)
    for tip in tips.tolist():
        outward[tip] = _outward(skeleton, tip)
    offers = []
    for tip in tips.tolist():
        offset_mm = centre_mm[nodes] - centre_mm[tip]
        apart_mm, towards = np.linalg.norm(offset_mm, axis=1), unit(offset_mm)
        gap_mm, cosine = apart_mm - radius_mm[nodes] - radius_mm[tip], towards @ outward[tip]
        facing = -np.einsum("ij,ij->i", towards, outward[nodes])
        ahead = (gap_mm < _LONGEST_GAP_MM["tip"]) & (cosine > _LEAST_COSINE["plaque"])
        to_tip = ahead & (facing > 0) & ((cosine + facing) / 2 > _LEAST_COSINE["tip"])
        to_side = (gap_mm < _LONGEST_GAP_MM["side"]) & (cosine > _LEAST_COSINE["side"])
        fits = to_tip | (to_side & (piece[nodes] != piece[tip]))
        steps = np.linspace(0, 1, _SAMPLES_IN_GAP)[:, None, None]
        way = sample(mask, centre_mm[tip] + steps * offset_mm[ahead], 0)
        fits[ahead] |= (way > 0).all(axis=0) & (way == PLAQUE).any(axis=0)
        if fits.any():
            misfit = np.where(fits, apart_mm * (3 - 2 * cosine) * np.where(to_tip, 1, 3), np.inf)
            offers.append((misfit.min(), tip, int(nodes[misfit.argmin()])))
    edges: set[Edge] = set()
    for _, tip, other in sorted(offers):
        if not any({tip, other} & set(edge) for edge in edges):
            edges.add((tip, other))
    return edges
