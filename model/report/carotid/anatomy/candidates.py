"""Which vessels in the trees could be carotids."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from model.report.carotid.anatomy.fused import untangle
from model.report.carotid.centreline.tree import Tree
from model.scans.points import Floats, Ints

# Calibres, as Tree.calibre_mm reads them. Adult means: common 6.8, internal 5, external 4.1 and
# vertebral 3.4 mm.
_WIDEST_CAROTID_MM = 11
_WIDEST_BRANCH_MM = 9
_USUAL_COMMON_MM = 6.8
_NARROWEST_SUBCLAVIAN_MM = 6
_WIDEST_VERTEBRAL_MM = 4.8
_NARROWEST_COMMON_MM = 3.8
_NARROWEST_EXTERNAL_MM, _WIDEST_EXTERNAL_MM = 3.2, 5.5
_WIDEST_TWIG_MM = 2.8
_NARROWEST_VESSEL_MM = 2
# Shares of the common carotid's calibre.
_UNDIMINISHED = 0.92
_STEPPED_DOWN = 0.72
# Lengths.
_SHORTEST_TRUNK_MM = 3
_SHORTEST_BRANCH_MM = 9
_SHORTEST_VESSEL_MM = 12
_SHORTEST_CLIMB_MM = 25
_SHORTEST_COMMON_MM = 35


@dataclass(frozen=True, eq=False)
class Candidate:
    trunk: Ints  # from the vessel's origin up to the bifurcation, or without one to its end
    branches: tuple[Ints, ...]  # two or none; each starts at the bifurcation
    calibre_mm: float
    fused: tuple[int, ...] = ()  # the nodes at which the two branches run as one


def find_candidates(tree: Tree) -> list[Candidate]:
    """The likeliest first."""
    forked = [fork for root in tree.roots for fork in _lowest_forks(tree, root)]
    taken = {node for fork in forked for node in tree.subtree(fork.trunk[0]).tolist()}
    taken |= {node for fork in forked for node in tree.upstream(fork.trunk[0]).tolist()}
    starts = tree.roots + [node for children in tree.children.values() for node in children[1:]]
    paths = [np.array([n for n in tree.downstream(s).tolist() if n not in taken]) for s in starts]
    plain = [vessel for path in paths if len(path) and (vessel := _plain_vessel(tree, path))]
    return sorted(forked + plain, key=partial(likelihood, tree), reverse=True)


def likelihood(tree: Tree, candidate: Candidate) -> float:
    """A point a millimetre up to a common carotid's width; more for a fork, or a long climb."""
    rise_mm = np.ptp(tree.spheres.centre_mm[candidate.trunk, 2])
    return min(candidate.calibre_mm, 7) + (4 if candidate.branches else min(rise_mm / 30, 2))


def _lowest_forks(tree: Tree, start: int) -> list[Candidate]:
    """The first carotid-like fork on each way up from `start`."""
    found = []
    pending = [start]
    while pending:
        node = pending.pop()
        fork = _fork_at(tree, node)
        if fork is None:
            pending.extend(tree.children[node])
            continue
        higher = [
            other
            for child in tree.children[node]
            for other in _lowest_forks(tree, child)
            if _supersedes(tree, other, fork)
        ]
        found.extend(higher or [fork])
    return found


def _supersedes(tree: Tree, upper: Candidate, lower: Candidate) -> bool:
    """Whether a common carotid runs on past the lower fork, which is then some other artery's."""
    below = tree.upstream(upper.trunk[-1])
    link = below[: np.flatnonzero(below == lower.trunk[-1])[0] + 1]
    calibre_mm = tree.calibre_mm(tree.between(link, 0, 30))
    narrower_mm, wider_mm = sorted(tree.distal_calibre_mm(branch) for branch in upper.branches)
    # A dominant external carotid divides too, but it is narrower than the vessel it came from.
    undiminished = calibre_mm > 0.95 * lower.calibre_mm and not tree.side_branches(link[3:-3])
    lesser_mm = min(map(tree.distal_calibre_mm, lower.branches))
    brachiocephalic = lesser_mm > _WIDEST_EXTERNAL_MM and lower.calibre_mm > 8
    return bool(
        (undiminished or brachiocephalic)
        and tree.along_mm(link)[-1] > _SHORTEST_COMMON_MM
        and calibre_mm > _WIDEST_EXTERNAL_MM
        and narrower_mm > 3
        and wider_mm < 0.9 * calibre_mm
    )


def _fork_at(tree: Tree, node: int) -> Candidate | None:
    """A common carotid dividing at this node into two arteries that go on towards the head."""
    if len(tree.children[node]) < 2:
        return None
    first, second = (np.append(node, tree.downstream(c)) for c in tree.children[node][:2])
    if min(tree.along_mm(first)[-1], tree.along_mm(second)[-1]) < _SHORTEST_BRANCH_MM:
        return None
    below = _down_to_origin(tree, tree.upstream(node))
    calibre_mm = tree.calibre_mm(tree.between(below, 0, 50))
    if tree.along_mm(below)[-1] < _SHORTEST_TRUNK_MM:
        return None
    if not _NARROWEST_COMMON_MM < calibre_mm < _WIDEST_CAROTID_MM:
        return None
    if _forks_off_external(tree, below, first, second, calibre_mm):
        return None
    inflow = -tree.heading(tree.between(below, 0, 25))
    if not all(_goes_to_head(tree, branch, inflow) for branch in (first, second)):
        return None
    if min(map(tree.distal_calibre_mm, (first, second))) > _USUAL_COMMON_MM:
        return None  # the brachiocephalic artery's fork
    first, second, fused = untangle(tree, first, second)
    return Candidate(below[::-1], (first, second), calibre_mm, fused)


def _goes_to_head(tree: Tree, branch: Ints, inflow: Floats) -> bool:
    """Whether a branch has the width and the course of an internal or external carotid."""
    width_mm = tree.distal_calibre_mm(branch)
    heading = tree.heading(tree.between(branch, 0, 60))
    sideways, _, upward = heading
    subclavian = width_mm > _NARROWEST_SUBCLAVIAN_MM and upward < 0.6 < abs(sideways)
    # Only an external carotid leaves at over 60 degrees: a thinner branch there is the thyroid's.
    most_degrees = 75 if _NARROWEST_EXTERNAL_MM < width_mm < _WIDEST_EXTERNAL_MM else 60
    onward = heading @ inflow >= np.cos(np.radians(most_degrees)) and upward >= 0.1
    return bool(onward and not subclavian and width_mm <= _WIDEST_BRANCH_MM)


def _forks_off_external(
    tree: Tree, below: Ints, main: Ints, lesser: Ints, common_mm: float
) -> bool:
    """Past an occluded internal the vessel narrows for good, and next the external forks."""

    def share_of_common(length_mm: float) -> float:
        return tree.calibre_mm(tree.between(below, 0, length_mm), percentile=100) / common_mm

    if share_of_common(20) < _STEPPED_DOWN:
        return True
    main_end, lesser_end = (
        tree.spheres.centre_mm[tree.between(b, 0, 50)[-1]] for b in (main, lesser)
    )
    _, behind_mm, higher_mm = lesser_end - main_end
    if behind_mm > 0 and higher_mm > -10:
        return False  # a collapsed internal, still on its usual course
    if tree.side_branches(tree.between(lesser, 3, 45)):
        return False  # a thin external
    lesser_mm = tree.calibre_mm(tree.between(lesser, 5, 25))
    if lesser_mm < _WIDEST_TWIG_MM:
        return share_of_common(6) < _UNDIMINISHED
    branched = bool(tree.side_branches(tree.between(main, 3, 45)))
    return branched and lesser_mm < 0.5 * common_mm and share_of_common(6) < _STEPPED_DOWN


def _down_to_origin(tree: Tree, below: Ints) -> Ints:
    """A path down a common carotid, cut where it meets the arch or the subclavian artery."""
    calibre_mm = tree.calibre_mm(tree.between(below, 0, 40))
    along_mm = tree.along_mm(below)
    for at in np.flatnonzero(along_mm > 15):
        others = [child for child in tree.children[below[at]] if child != below[at - 1]]
        joins = any(
            tree.along_mm(path)[-1] > _SHORTEST_BRANCH_MM
            and tree.distal_calibre_mm(path) > 0.8 * calibre_mm
            for path in map(tree.downstream, others)
        )
        if joins or 2 * tree.spheres.radius_mm[below[at]] > max(1.3 * calibre_mm, 9):
            return below[:at]
    return below


def _from_where_it_climbs(tree: Tree, path: Ints) -> Ints:
    """Drops a level start that a long climb follows: that part is the arch, however narrow."""
    rise_mm = tree.spheres.centre_mm[path, 2] - tree.spheres.centre_mm[path[0], 2]
    along_mm = tree.along_mm(path)
    foot = np.flatnonzero(rise_mm <= 0.2 * along_mm)[-1]
    climbs = rise_mm[-1] - rise_mm[foot] > _SHORTEST_CLIMB_MM
    return path[foot:] if along_mm[foot] > 15 and climbs else path


def _plain_vessel(tree: Tree, path: Ints) -> Candidate | None:
    """The path as a carotid whose bifurcation is not in the mask."""
    great = np.flatnonzero(2 * tree.spheres.radius_mm[path] > _WIDEST_CAROTID_MM)
    off_the_arch = tree.parent[path[0]] >= 0 or len(great) > 3
    if len(great):
        path = max(np.split(path, great), key=len)[1:]
    if len(path) < 3:
        return None
    path = _from_where_it_climbs(tree, path)
    # Beside an occluded internal, most of the path is the narrower external.
    calibre_mm = max(tree.calibre_mm(path), tree.calibre_mm(tree.between(path, 0, 30)))
    if off_the_arch:
        # Among the arch's branches, a carotid is wider than a vertebral and climbs.
        middle = len(path) // 2
        path = np.append(_down_to_origin(tree, path[middle::-1])[::-1], path[middle + 1 :])
        calibre_mm = tree.calibre_mm(tree.between(path, 0, 50))
        climbs = tree.heading(path)[2] >= 0.8 and tree.along_mm(path)[-1] >= _SHORTEST_CLIMB_MM
        if calibre_mm < _WIDEST_VERTEBRAL_MM or not climbs:
            return None
    long_enough = tree.along_mm(path)[-1] > max(_SHORTEST_VESSEL_MM, 2 * calibre_mm)
    wide_enough = calibre_mm > _NARROWEST_VESSEL_MM
    return Candidate(path, (), calibre_mm) if long_enough and wide_enough else None
