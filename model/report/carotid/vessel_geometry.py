"""The bifurcation's angle and the ICA's tortuosity, after Thomas et al. (Stroke 2005).

The stretches over which they are measured are ours.
"""

import numpy as np

from model.report.carotid.course import Artery, Course, Withheld
from model.scans.points import Floats, unit

_ANGLE_OVER_MM = (3, 15)  # from the bifurcation, along each branch
_TORTUOSITY_CHORD_MM = 50  # fixed, so that the value does not depend on where the scan ends
_LEAST_WALLED = 0.6  # the share of an outline; a more open one may be a loop that touches itself
_BULB_ENDS_MM = 15
_WIDENS_TIMES = 1.25

_SHORT_BRANCH = f"A branch ends within {_ANGLE_OVER_MM[1]} mm of the bifurcation."
_SHORT_INTERNAL = f"The internal carotid ends within {_TORTUOSITY_CHORD_MM} mm of the bifurcation."
_NOT_FOLLOWED = "The internal carotid is broken, or touches itself or another vessel."


def bifurcation_angle_deg(course: Course) -> float | Withheld:
    if not course.external:
        return Withheld(course.unnamed)
    arteries = (course.main, course.external)
    if min(artery.distance_mm[-1] for artery in arteries) < _ANGLE_OVER_MM[1]:
        return Withheld(_SHORT_BRANCH)
    internal, external = map(_direction, arteries)
    return float(np.degrees(np.arccos(np.clip(internal @ external, -1, 1))))


def ica_tortuosity(course: Course) -> float | Withheld:
    """The length along the ICA over the straight distance, less 1."""
    if not course.external:
        return Withheld(course.unnamed)
    main = course.main
    above = np.flatnonzero(main.distance_mm >= 0)
    points_mm = main.line.points_mm[above]
    chord_mm = np.linalg.norm(points_mm - points_mm[0], axis=1)
    if chord_mm.max() < _TORTUOSITY_CHORD_MM:
        return Withheld(_SHORT_INTERNAL)
    end = int(np.argmax(chord_mm >= _TORTUOSITY_CHORD_MM))
    length_mm, stretch = main.distance_mm[above[end]], above[: end + 1]
    distal = stretch[main.distance_mm[stretch] > _BULB_ENDS_MM]
    touches = (main.vessel.outline.walled[distal] < _LEAST_WALLED).any()
    # Arteries do not widen for good, so there the line has crossed into a vein.
    upper_mm = main.vessel.diameter_mm[distal]
    upper_mm = upper_mm[np.isfinite(upper_mm)]
    touches |= len(upper_mm) > 0 and upper_mm[-1] > _WIDENS_TIMES * np.median(upper_mm)
    if touches or main.vessel.broken[stretch].any() or course.sure_mm < length_mm:
        return Withheld(_NOT_FOLLOWED)
    return max(0, float(length_mm / chord_mm[end]) - 1)


def _direction(artery: Artery) -> Floats:
    """Of the straight line that best fits the start of a branch."""
    start_mm, stop_mm = _ANGLE_OVER_MM
    own = (artery.distance_mm >= start_mm) & (artery.distance_mm <= stop_mm)
    return unit(np.polyfit(artery.distance_mm[own], artery.vessel.centres_mm[own], 1)[0])
