"""Which branch of a carotid is the internal."""

import numpy as np

from model.report.carotid.anatomy import Candidate
from model.report.carotid.geometry import Ints, unit
from model.report.carotid.tree import Tree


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
    twigs = [sum(_is_real(tree, start) for start in each) for each in starts]
    longer_mm = tree.along_mm(first)[-1] - tree.along_mm(second)[-1]
    wider = np.log(tree.distal_calibre_mm(first) / tree.distal_calibre_mm(second))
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


def _is_real(tree: Tree, start: int) -> bool:
    """Not an island hung on across a gap, nor half of a coil that ends against its other half."""
    ours, theirs = tree.meetings
    met = theirs[ours == tree.downstream(start)[-1]]
    joined = tree.balls.piece[start] == tree.balls.piece[tree.parent[start]]
    return bool(joined and np.isin(met, tree.subtree(start)).all())
