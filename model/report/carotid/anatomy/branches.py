"""Which branch of a carotid is the internal."""

from dataclasses import dataclass

import numpy as np

from model.report.carotid.anatomy.candidates import Candidate
from model.report.carotid.centreline.tree import Tree
from model.scans.points import Ints, unit

# What each sign of the internal carotid counts at its plainest. Lying lateral counts little, since
# twisted bifurcations are common, and size least, since a near-occlusion reverses it.
_BEHIND, _PER_TWIG, _LONGER, _LATERAL, _WIDER = 1.6, 1.2, 0.8, 0.8, 0.5
_PLAINLY_LONGER_MM, _PLAINLY_WIDER = 20, 1.22
_LEAST_VOTE = 0.25  # for one sign to count, and for their sum to name a branch
_CLEAR_VOTE = 0.6


@dataclass(frozen=True, eq=False)
class Branches:
    internal: Ints
    external: Ints
    contested: bool  # some sign speaks for the other branch, and no two clearly outweigh it


def name_branches(tree: Tree, fork: Candidate, leftward: int) -> Branches | None:
    """None where the signs cancel out.

    The internal runs behind and lateral, gives off nothing in the neck, and is usually the longer
    and wider. `leftward` is 1 on the left, -1 on the right and 0 where the side is unknown.
    """
    centre_mm = tree.spheres.centre_mm
    first, second = fork.branches
    shared_mm = min(25, *(tree.along_mm(branch)[-1] for branch in fork.branches))
    middles = [centre_mm[tree.between(b, shared_mm / 2, shared_mm)].mean(0) for b in fork.branches]
    offset = middles[0] - middles[1]
    axis = unit(sum(middles) / 2 - centre_mm[first[0]])
    left, behind, _ = unit(offset - axis * (offset @ axis))
    necks = [tree.between(branch, 3, 45) for branch in fork.branches]
    starts = [set(tree.side_branches(neck)) - {*first, *second, *fork.fused} for neck in necks]
    twigs = [sum(_is_real(tree, start) for start in each) for each in starts]
    longer_mm = tree.along_mm(first)[-1] - tree.along_mm(second)[-1]
    wider = np.log(tree.distal_calibre_mm(first) / tree.distal_calibre_mm(second))
    signs = np.array(
        [
            _BEHIND * behind,
            _LATERAL * left * leftward,
            _PER_TWIG * np.clip(twigs[1] - twigs[0], -2, 2),
            _LONGER * np.clip(longer_mm / _PLAINLY_LONGER_MM, -1, 1),
            _WIDER * np.clip(wider / np.log(_PLAINLY_WIDER), -1, 1),
        ]
    )
    vote = signs.sum()
    if abs(vote) < _LEAST_VOTE or twigs[int(vote < 0)] > twigs[int(vote > 0)]:
        return None
    backing = signs * np.sign(vote)
    decisive = abs(vote) >= _CLEAR_VOTE and (backing > _LEAST_VOTE).sum() >= 2
    contested = (backing < -_LEAST_VOTE).any() and not decisive
    internal, external = (first, second) if vote > 0 else (second, first)
    return Branches(internal, external, bool(contested))


def _is_real(tree: Tree, start: int) -> bool:
    """Not an island hung on across a gap, nor half of a coil that ends against its other half."""
    ours, theirs = tree.meetings
    met = theirs[ours == tree.downstream(start)[-1]]
    joined = tree.spheres.piece[start] == tree.spheres.piece[tree.parent[start]]
    return bool(joined and np.isin(met, tree.subtree(start)).all())
