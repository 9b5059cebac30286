"""Finds the vessels that may be carotids whose bifurcation is not in the mask.

The limits are ours. They tell a carotid from the arch, a subclavian and a vertebral artery.
"""

import numpy as np

from model.report.carotid.anatomy.candidate import (
    SHARPEST_KINK_DEG,
    WIDEST_CAROTID_MM,
    WIDEST_TWIG_MM,
    Candidate,
    down_to_origin,
)
from model.report.carotid.centreline.following import Expected, Follower
from model.report.carotid.centreline.skeleton import Skeleton
from model.scans.points import Ints

_NARROWEST_VESSEL_MM = 2
_WIDEST_VERTEBRAL_MM = 4.8
_USUAL_COMMON_MM = 7
_SHORTEST_FORK_MM = 6
_SHORTEST_VESSEL_MM = 12  # and twice its own width
_SHORTEST_CLIMB_MM = 25
_LEAST_SLOPE = 0.8  # the sine of a carotid's rise from the arch
_LEVEL_SLOPE = 0.2
_SHORTEST_LEVEL_MM = 15
_CALIBRE_OVER_MM = 40
_REACH_MM = 300
_FULL_CLIMB_MM = 90  # which counts as much as 3 mm of calibre
_CLIMB_WEIGHT = 3
_MOST_VESSELS = 16


def find_unforked(follower: Follower, forked: list[Candidate]) -> list[Candidate]:
    skeleton = follower.skeleton
    taken = {node for fork in forked for node in fork.nodes.tolist()}
    ends = [*skeleton.tips, *skeleton.junctions]
    segments = [skeleton.segment(end, other) for end in ends for other in skeleton.neighbours[end]]
    segments = [each[skeleton.centre_mm[each, 2].argmin() :] for each in segments]
    segments = [each for each in segments if len(each) > 1]
    # Vessels are followed from their plainest stretches: those that are wide and climb far.
    climbs = [
        skeleton.calibre_mm(s) * np.diff(skeleton.centre_mm[s[[0, -1]], 2])[0] for s in segments
    ]
    found: list[Candidate] = []
    for seed in (segments[at] for at in np.argsort(climbs)[::-1][:_MOST_VESSELS]):
        if seed[len(seed) // 2] in taken or skeleton.calibre_mm(seed) > WIDEST_CAROTID_MM:
            continue
        down = follower.follow(seed[::-1], _REACH_MM, Expected(upward=-1)).path
        down = down[: skeleton.centre_mm[down, 2].argmin() + 1]
        path = follower.follow(down[::-1], 2 * _REACH_MM, Expected(upward=1)).path
        if vessel := _as_carotid(follower, path, seed[len(seed) // 2], taken):
            found.append(vessel)
            taken |= set(vessel.trunk.tolist())
    return found


def _as_carotid(follower: Follower, path: Ints, seed: int, taken: set[int]) -> Candidate | None:
    skeleton = follower.skeleton
    great = 2 * skeleton.radius_mm[path] > WIDEST_CAROTID_MM
    stops = np.flatnonzero(great | np.isin(path, list(taken)))
    middle = int(np.argmax(path == seed))
    if middle in stops:
        return None
    first, stop = (
        stops[stops < middle].max(initial=-1) + 1,
        stops[stops > middle].min(initial=len(path)),
    )
    below = down_to_origin(skeleton, path[first : middle + 1][::-1])[::-1]
    own = _from_where_it_climbs(skeleton, np.append(below, path[middle + 1 : stop]))
    # Beside an occluded internal, most of the path is the narrower external.
    lower = skeleton.between(own, 0, _CALIBRE_OVER_MM)
    calibre_mm = max(skeleton.calibre_mm(own), skeleton.calibre_mm(lower))
    length_mm = skeleton.length_mm(own)
    if len(skeleton.neighbours[own[0]]) > 1:
        # Among the arch's branches, a carotid is wider than a vertebral and climbs.
        climbs = skeleton.heading(own)[2] >= _LEAST_SLOPE and length_mm >= _SHORTEST_CLIMB_MM
        if calibre_mm < _WIDEST_VERTEBRAL_MM or not climbs:
            return None
    if calibre_mm < _NARROWEST_VESSEL_MM or length_mm < max(_SHORTEST_VESSEL_MM, 2 * calibre_mm):
        return None
    climb = min(np.ptp(skeleton.centre_mm[own, 2]) / _FULL_CLIMB_MM, 1)
    likelihood = _USUAL_COMMON_MM - abs(calibre_mm - _USUAL_COMMON_MM) + _CLIMB_WEIGHT * climb
    starts = skeleton.leaving(path, own[skeleton.along_mm(own) > _SHORTEST_LEVEL_MM])
    others = [follower.follow(start, _SHORTEST_LEVEL_MM, Expected()).path for start in starts]
    forks = any(
        skeleton.calibre_mm(other[len(other) // 2 :]) > WIDEST_TWIG_MM
        for other in others
        if skeleton.length_mm(other) > _SHORTEST_FORK_MM
    )
    # A path that turns a corner, or runs on into another carotid, has crossed between vessels.
    crosses = skeleton.turns_deg(own).max() > SHARPEST_KINK_DEG or stop < len(path)
    return Candidate(own, calibre_mm, likelihood, doubtful=forks or crosses)


def _from_where_it_climbs(skeleton: Skeleton, path: Ints) -> Ints:
    """Drops a level start that a long climb follows: that part is the arch, however narrow."""
    rise_mm = skeleton.centre_mm[path, 2] - skeleton.centre_mm[path[0], 2]
    along_mm = skeleton.along_mm(path)
    foot = np.flatnonzero(rise_mm <= _LEVEL_SLOPE * along_mm)[-1]
    climbs = rise_mm[-1] - rise_mm[foot] > _SHORTEST_CLIMB_MM
    return path[foot:] if along_mm[foot] > _SHORTEST_LEVEL_MM and climbs else path
