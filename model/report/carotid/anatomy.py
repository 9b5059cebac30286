"""Which vessels in the trees could be carotids, and which branch of one is the internal."""

from dataclasses import dataclass

import numpy as np

from model.report.carotid.cells import Ints
from model.report.carotid.fused import untangle
from model.report.carotid.tree import Tree, unit

_WIDEST_CAROTID_MM = 11
_NARROWEST_COMMON_MM = 3.8
_SHORTEST_BRANCH_MM = 9
_SHORTEST_VESSEL_MM = 12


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

    def likelihood(candidate: Candidate) -> float:
        rise_mm = np.ptp(tree.balls.centre_mm[candidate.trunk, 2])
        return min(candidate.calibre_mm, 7) + (4 if candidate.branches else min(rise_mm / 30, 2))

    return sorted(forked + plain, key=likelihood, reverse=True)


def internal_first(tree: Tree, fork: Candidate, leftward: int) -> tuple[Ints, Ints] | None:
    """The internal and external carotid, or None where the signs disagree.

    The internal runs behind and lateral, gives off nothing in the neck, and is usually the longer
    and wider. Size counts least, since a near-occlusion reverses it. `leftward` is 1 on the left,
    -1 on the right and 0 where the side is unknown.
    """
    centre_mm = tree.balls.centre_mm
    first, second = fork.branches
    shared_mm = min(25, *(tree.along_mm(branch)[-1] for branch in fork.branches))
    middles = [centre_mm[tree.between(b, shared_mm / 2, shared_mm)].mean(0) for b in fork.branches]
    offset = middles[0] - middles[1]
    axis = unit(sum(middles) / 2 - centre_mm[first[0]])
    left, behind, _ = unit(offset - axis * (offset @ axis))
    necks = [tree.between(branch, 3, 45) for branch in fork.branches]
    starts = [set(tree.side_branches(neck)) - {*first, *second, *fork.fused} for neck in necks]
    twigs = [sum(_ends_free(tree, start) for start in each) for each in starts]
    longer_mm = tree.along_mm(first)[-1] - tree.along_mm(second)[-1]
    wider = np.log(_distal_calibre_mm(tree, first) / _distal_calibre_mm(tree, second))
    vote = (
        1.6 * behind
        + 0.9 * left * leftward
        + 1.2 * np.clip(twigs[1] - twigs[0], -2, 2)
        + 0.7 * np.clip(longer_mm / 25, -1, 1)
        + 0.5 * np.clip(wider / 0.2, -1, 1)
    )
    if abs(vote) < 0.3 or twigs[int(vote < 0)] > twigs[int(vote > 0)]:
        return None
    return (first, second) if vote > 0 else (second, first)


def _ends_free(tree: Tree, start: int) -> bool:
    """A real branch does. Half of a coil that touches itself ends against the other half."""
    ours, theirs = tree.meetings
    met = theirs[ours == tree.downstream(start)[-1]]
    return bool(np.isin(met, tree.subtree(start)).all())


def _distal_calibre_mm(tree: Tree, branch: Ints) -> float:
    return tree.calibre_mm(tree.between(branch, min(20, tree.along_mm(branch)[-1] / 2), 50))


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
    narrower_mm, wider_mm = sorted(_distal_calibre_mm(tree, branch) for branch in upper.branches)
    return bool(
        tree.along_mm(link)[-1] > 35
        and calibre_mm > max(5.5, 0.7 * lower.calibre_mm)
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
    if tree.along_mm(below)[-1] < 3 or not _NARROWEST_COMMON_MM < calibre_mm < _WIDEST_CAROTID_MM:
        return None
    widths_mm = [_distal_calibre_mm(tree, branch) for branch in (first, second)]
    # Past an occluded internal the vessel narrows for good, and the next fork is the external's.
    twiggy = min(widths_mm) < 2.8 or tree.side_branches(tree.between(first, 3, 45))
    stem = tree.between(below, 0, 6 if twiggy and min(widths_mm) < 0.5 * calibre_mm else 20)
    if tree.balls.radius_mm[stem].max() * 2 + 0.5 < 0.72 * calibre_mm:
        return None
    inflow = -tree.heading(tree.between(below, 0, 25))
    for branch, width_mm in zip((first, second), widths_mm, strict=True):
        heading = tree.heading(tree.between(branch, 0, 60))
        subclavian = width_mm > 6 and heading[2] < 0.6 and abs(heading[0]) > 0.6
        if heading @ inflow < 0.5 or heading[2] < 0.1 or subclavian or width_mm > 9:
            return None
    if min(widths_mm) > 6.8:  # the brachiocephalic artery's
        return None
    first, second, fused = untangle(tree, first, second)
    return Candidate(below[::-1], (first, second), calibre_mm, fused)


def _down_to_origin(tree: Tree, below: Ints) -> Ints:
    """A path down a common carotid, cut where it meets the arch or the subclavian artery."""
    calibre_mm = tree.calibre_mm(tree.between(below, 0, 40))
    along_mm = tree.along_mm(below)
    for at in np.flatnonzero(along_mm > 15):
        others = [child for child in tree.children[below[at]] if child != below[at - 1]]
        joins = any(
            tree.along_mm(path)[-1] > _SHORTEST_BRANCH_MM
            and _distal_calibre_mm(tree, path) > 0.8 * calibre_mm
            for path in map(tree.downstream, others)
        )
        if joins or 2 * tree.balls.radius_mm[below[at]] > max(1.3 * calibre_mm, 10):
            return below[:at]
    return below


def _plain_vessel(tree: Tree, path: Ints) -> Candidate | None:
    """The path as a carotid whose bifurcation is not in the mask."""
    great = np.flatnonzero(2 * tree.balls.radius_mm[path] > _WIDEST_CAROTID_MM)
    if len(great):
        path = max(np.split(path, great), key=len)[1:]
    if len(path) < 3:
        return None
    calibre_mm = tree.calibre_mm(path)
    if tree.parent[path[0]] >= 0:
        # Among the arch's branches, a carotid is wider than a vertebral and climbs.
        middle = len(path) // 2
        path = np.append(_down_to_origin(tree, path[middle::-1])[::-1], path[middle + 1 :])
        calibre_mm = tree.calibre_mm(tree.between(path, 0, 50))
        if calibre_mm < 4.8 or tree.heading(path)[2] < 0.8 or tree.along_mm(path)[-1] < 25:
            return None
    long_enough = tree.along_mm(path)[-1] > max(_SHORTEST_VESSEL_MM, 2 * calibre_mm)
    return Candidate(path, (), calibre_mm) if long_enough and calibre_mm > 2 else None
