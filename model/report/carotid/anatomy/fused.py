"""Two branches that run together for a while and then part again."""

import numpy as np

from model.report.carotid.centreline.tree import Tree
from model.scans.points import Floats, Ints, unit


def untangle(tree: Tree, first: Ints, second: Ints) -> tuple[Ints, Ints, tuple[int, ...]]:
    """Both branches whole, and the nodes at which they are one lumen.

    A tree holds no loop, so it has one branch ending against the other, and the other dividing
    just beyond. Each gets the continuation that keeps its width and its side of the pair.
    """
    for stump, host in ((first, second), (second, first)):
        if not (meeting := _meeting(tree, stump, host)):
            continue
        ending, joint = meeting
        beyond = tree.between(host[joint - 1 :], 0, 30)
        twigs = [
            twig for twig in tree.side_branches(beyond) if tree.downstream(twig)[-1] not in ending
        ]
        if not twigs:
            continue
        parting = np.flatnonzero(host == tree.parent[twigs[0]])[0] + 1
        tails = [tree.downstream(twigs[0]), host[parting:]]
        ending = ending[~np.isin(ending, tails[0])]
        ours, theirs = tree.meetings
        alongside = ours[np.isin(ours, beyond) & np.isin(theirs, tails[0])]
        below, wider_below_mm = _contrast(tree, ending[::-1], host[joint::-1])
        above, wider_above_mm = _contrast(tree, *tails)
        if below @ above + np.clip(wider_below_mm * wider_above_mm, -2, 2) < 0:
            tails.reverse()
        fused = (*ending[-2:], *host[joint - 1 : parting + 1], *alongside, twigs[0])
        return np.append(ending, tails[0]), np.append(host[:parting], tails[1]), fused
    return first, second, ()


def _meeting(tree: Tree, stump: Ints, host: Ints) -> tuple[Ints, int] | None:
    """The stump carried on up to the host, and the place on the host that it joins."""
    ours, theirs = tree.meetings
    upper = np.flatnonzero(tree.along_mm(host) > 15)
    found = []
    for node in np.unique(theirs[np.isin(ours, tree.between(stump[::-1], 0, 4))]).tolist():
        way = tree.upstream(node)
        step = int(np.isin(way, host).argmax())
        if way[step] in host[upper]:
            # The rest of the stump may have been traced backwards, from the host.
            onward = tree.downstream(node)
            rest = (
                np.append(onward[:0:-1], way[:step]) if tree.along_mm(onward)[-1] < 4 else way[:0]
            )
            found.append((np.append(stump, rest), int(np.flatnonzero(host == way[step])[0])))
    return max(found, key=lambda meeting: (len(meeting[0]), -meeting[1]), default=None)


def _contrast(tree: Tree, one: Ints, other: Ints) -> tuple[Floats, float]:
    """Which way one path lies from another, a little along both, and how much wider it is."""
    one, other = tree.between(one, 4, 14), tree.between(other, 4, 14)
    centre_mm, radius_mm = tree.spheres.centre_mm, tree.spheres.radius_mm
    offset_mm = centre_mm[one].mean(axis=0) - centre_mm[other].mean(axis=0)
    return unit(offset_mm), 2 * (radius_mm[one].max() - radius_mm[other].max())
