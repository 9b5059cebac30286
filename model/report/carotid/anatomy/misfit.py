"""How unlike a carotid bifurcation a fork is.

No one sign tells it from the brachiocephalic fork, a fork of the ECA or a vein's tributary. Each
sign against a fork therefore adds to its misfit, from nothing at the sign's first limit to its
full weight at the second. Limits and weights are ours, set on the trees of
tests/model/report/carotid/trees.py.
"""

import numpy as np

from model.report.carotid.anatomy.branches import distal_calibre_mm, side_branches
from model.report.carotid.anatomy.candidate import WIDEST_CAROTID_MM, ramp
from model.report.carotid.anatomy.fork import NARROWEST_TRUNK_MM, SHORTEST_BRANCH_MM, TRUNK_MM, Fork
from model.report.carotid.centreline.following import Expected, Follower
from model.report.carotid.centreline.skeleton import Skeleton
from model.scans.points import Floats, Ints, point_index

# Each sign's two limits and its weight. A share is of the trunk's calibre.
_SIGNS_AGAINST: dict[str, tuple[tuple[float, float], float]] = {
    "trunk is narrow, mm": ((5.4, NARROWEST_TRUNK_MM), 3),
    "trunk is wide, mm": ((9.5, WIDEST_CAROTID_MM), 2),
    "trunk is short, mm": ((40, 10), 0.7),
    "trunk does not climb, sine": ((0.55, 0.1), 3),
    "trunk has a corner, degrees": ((55, 90), 2.5),
    "trunk ends narrowed, share": ((0.85, 0.65), 3),
    "trunk steps down, share": ((0.92, 0.78), 1),
    "trunk steps down past another fork, share": ((0.92, 0.8), 2),
    "wider branch keeps the calibre, share": ((0.88, 1.05), 3.5),
    "wider branch keeps it past a bulb, share": ((0.88, 1.0), 1),
    "both branches keep it, share": ((0.78, 0.9), 3),
    "it does so beside a short branch, share": ((0.86, 0.96), 2.2),
    "wider branch is thin, share": ((0.56, 0.4), 2.5),
    "thinner branch is a twig, share": ((0.45, 0.25), 1.5),
    "thinner branch is a trunk, mm": ((5.8, 7.5), 3),
    "a branch is short, mm": ((60, 10), 0.4),
    "a branch is a stump, mm": ((16, SHORTEST_BRANCH_MM), 1.1),
    "a branch turns away, degrees": ((55, 100), 3.5),
    "a branch runs to the shoulder, mm": ((35, 60), 3.5),
    "a branch comes from elsewhere, count": ((0, 1), 2),
    "both branches have branches, count": ((0, 2), 1.5),
    "a plaque lies on neither branch, mm3": ((20, 50), 3),
}

# Stretches, from the fork.
_BELOW_FORK_MM = 10
_UPPER_TRUNK_MM = (3, 22)
_TOP_OF_TRUNK_MM = (2, 8)
_PAST_BULB_MM = (15, 26)
_EXTERNAL_TRUNK_MM = (5, 30)
_HEADING_MM = 25
_RETRACED_MM = 16
_FALSE_BRANCH_MM = 32
_SHOULDER_WITHIN_MM = 90

_NARROWING_PLAQUE_MM3 = 50
_STRAY_WITHIN_MM = (18, 35, 35)  # of the fork; less to the side, where the other carotid lies
_ON_VESSEL_MM = 3.5  # from its centreline
_STRAY_SHARE = 0.5  # of the plaque near the fork; less may just lie against a neighbour


def misfits(follower: Follower, fork: Fork, plaque_mm3: Floats) -> dict[str, float]:
    """`plaque_mm3` is the volume of the plaque that lies around each node."""
    skeleton, below, trunk_mm = follower.skeleton, fork.below, fork.calibre_mm
    paths = [branch.path for branch in fork.branches]
    calibres_mm = [distal_calibre_mm(skeleton, one, other) for one, other in (paths, paths[::-1])]
    thinner, wider = (paths[at] for at in np.argsort(calibres_mm))
    thinner_mm, wider_mm = sorted(calibres_mm)
    inflow = -skeleton.heading(skeleton.between(below, 0, _HEADING_MM))
    cosines = [skeleton.heading(skeleton.between(path, 0, _HEADING_MM)) @ inflow for path in paths]

    def share(path: Ints, start_mm: float, stop_mm: float, percentile: float) -> float:
        return skeleton.calibre_mm(skeleton.between(path, start_mm, stop_mm), percentile) / trunk_mm

    upper = share(below, *_UPPER_TRUNK_MM, 50)
    if plaque_mm3[skeleton.between(below, *_UPPER_TRUNK_MM)].sum() > _NARROWING_PLAQUE_MM3:
        upper = max(upper, share(below, *_TOP_OF_TRUNK_MM, 50))  # a stenosed CCA widens again
    step_down = upper / share(below, *TRUNK_MM, 90)
    shortest_mm = min(map(skeleton.length_mm, paths))
    thinner_past_bulb, past_bulb = sorted(share(path, *_PAST_BULB_MM, 50) for path in paths)
    found = {
        "trunk is narrow, mm": trunk_mm,
        "trunk is wide, mm": trunk_mm,
        "trunk is short, mm": skeleton.length_mm(below),
        "trunk does not climb, sine": -skeleton.heading(below)[2],
        "trunk has a corner, degrees": skeleton.turns_deg(below).max(),
        "trunk ends narrowed, share": share(below, 0, _BELOW_FORK_MM, 100),
        "trunk steps down, share": step_down,
        "trunk steps down past another fork, share": step_down if _forks(follower, below) else 1,
        "wider branch keeps the calibre, share": wider_mm / trunk_mm,
        "wider branch keeps it past a bulb, share": past_bulb,
        "both branches keep it, share": thinner_past_bulb * (shortest_mm > _PAST_BULB_MM[1]),
        "it does so beside a short branch, share": past_bulb * (shortest_mm < _FALSE_BRANCH_MM),
        "wider branch is thin, share": wider_mm / trunk_mm,
        "thinner branch is a twig, share": share(thinner, *_EXTERNAL_TRUNK_MM, 70),
        "thinner branch is a trunk, mm": thinner_mm,
        "a branch is short, mm": shortest_mm,
        "a branch is a stump, mm": shortest_mm,
        "a branch turns away, degrees": np.degrees(np.arccos(np.clip(min(cosines), -1, 1))),
        "a branch runs to the shoulder, mm": max(_sideways_mm(skeleton, path) for path in paths),
        "a branch comes from elsewhere, count": sum(
            not comes_from(follower, path, below, trunk_mm) for path in paths
        ),
        "a plaque lies on neither branch, mm3": _stray_mm3(skeleton, fork, plaque_mm3),
        "both branches have branches, count": min(
            side_branches(follower, *pair) for pair in ((thinner, wider), (wider, thinner))
        ),
    }
    return {
        sign: weight * ramp(found[sign], limits)
        for sign, (limits, weight) in _SIGNS_AGAINST.items()
    }


def _forks(follower: Follower, below: Ints) -> bool:
    """Whether another vessel climbs from this trunk."""
    skeleton = follower.skeleton
    return any(
        np.ptp(skeleton.centre_mm[follower.follow(start, _HEADING_MM, Expected(upward=1)).path, 2])
        > _BELOW_FORK_MM
        for start in skeleton.leaving(below, skeleton.between(below, _BELOW_FORK_MM, np.inf))
    )


def comes_from(follower: Follower, branch: Ints, below: Ints, trunk_mm: float) -> bool:
    """Followed back down, a true branch enters the trunk, while a vessel that crosses runs on."""
    skeleton = follower.skeleton
    start = skeleton.between(branch, 0, 2 * _RETRACED_MM)[::-1]
    start = start[: max(len(skeleton.between(branch, _RETRACED_MM, 2 * _RETRACED_MM)), 2)]
    reach_mm = skeleton.length_mm(start) + _RETRACED_MM + _BELOW_FORK_MM
    back = follower.follow(start, reach_mm, Expected(-1, trunk_mm)).path
    return bool(np.isin(back, below[1:]).any() or back[-1] == below[0])


def _sideways_mm(skeleton: Skeleton, path: Ints) -> float:
    """How far a branch runs to the side, less some of its rise, since an ECA does both."""
    stretch = skeleton.between(path, 0, _SHOULDER_WITHIN_MM)
    x_mm, _, z_mm = (skeleton.centre_mm[stretch] - skeleton.centre_mm[path[0]]).T
    return float((abs(x_mm) + (abs(x_mm) - z_mm) / 2).max())


def _stray_mm3(skeleton: Skeleton, fork: Fork, plaque_mm3: Floats) -> float:
    """The plaque near a fork that lies on other vessels joined to it, if that is most of it."""
    nodes, node = np.flatnonzero(plaque_mm3), fork.below[0]
    near = (abs(skeleton.centre_mm[nodes] - skeleton.centre_mm[node]) < _STRAY_WITHIN_MM).all(
        axis=1
    )
    nodes = nodes[near & (skeleton.spheres.piece[nodes] == skeleton.spheres.piece[node])]
    own = np.concatenate([fork.below, *(branch.path for branch in fork.branches)])
    off = point_index(skeleton.centre_mm[own]).query(skeleton.centre_mm[nodes])[0] > _ON_VESSEL_MM
    stray_mm3 = float(plaque_mm3[nodes[off]].sum())
    return stray_mm3 if stray_mm3 > _STRAY_SHARE * plaque_mm3[nodes].sum() else 0
