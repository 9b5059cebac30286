"""Withholds what a predicted carotid mask cannot support. A reader's own mask is not doubted."""

from math import dist, inf

import numpy as np
from scipy.spatial.distance import cdist

from model.card import ModelCard
from model.inference.recipe import CtNormalisation
from model.report.carotid.doubt import withhold
from model.report.carotid.measure import measure_carotid
from model.report.carotid.schema import CarotidReport, Side
from model.scans.points import sample, unit
from model.scans.volume import Volume

LEAST_ARTERIAL_HU = 130  # unenhanced blood has about 45, and a poor angiogram 150
MOST_ARTERIAL_HU = 1000
MOST_SHIFT_POINTS = 10
_MOST_SHIFT_MM = 8  # of the bifurcation
_SHORTEST_MM = 25
_CALIBRE_MM = (3, 12)  # adults' common carotids measure 6.8 ± 0.8 mm
_DIMMEST_SHARE = 0.65  # of the brightest stretch of carotid; the same blood fills them all
_STRETCH_MM = 20
_RESOLVED_MM = 3  # a narrower lumen is dimmed by the scanner's blur
_EDGE_CHECKED_FROM_PERCENT = 50  # from which a stenosis may be operated on
_BEYOND_EDGE_MM = 0.5
_CONTRAST_SHARES = (0.8, 1.15)  # of the lumen's attenuation

_NOTHING = (
    "No contrast-filled carotid artery was found; the scan may be unenhanced, or may not cover "
    "the neck."
)
_UNENHANCED = "The vessel found measures {:.0f} HU, so it is not filled with contrast."
_TOO_DENSE = "The vessel found measures {:.0f} HU, which is too dense for an artery."
_TOO_SHORT = (
    f"The vessel found is under {_SHORTEST_MM} mm long, too short to be known as a carotid."
)
_WRONG_SIZE = "The vessel found is {:.1f} mm wide, unlike a carotid."
_UNFORKED = "No carotid bifurcation was found in the scan, so this may be some other vessel."
_DIM = "Part of the vessel found is much dimmer than the rest of the carotids, so it may be a vein."
_TOO_NARROW = "The scan seems to show contrast beyond the mask's narrowest lumen."
_UNSTABLE = "The mask is unreliable here: when the network's windows are shifted, {}."


def withhold_doubtful(
    report: CarotidReport, shifted: Volume, scan: Volume, card: ModelCard
) -> CarotidReport:
    """`shifted` is the same scan's mask from windows that were placed otherwise."""
    scheme = card.recipe.normalisation[0]
    angiogram = isinstance(scheme, CtNormalisation) and scheme.mean >= LEAST_ARTERIAL_HU
    if not report.sides:
        if angiogram and not report.other_lumen_volume_ml:
            reasons = dict.fromkeys(report.null_reasons, _NOTHING)
            return report.model_copy(update={"null_reasons": reasons, "warnings": [_NOTHING]})
        return report

    stretches = {name: _stretches_hu(side, scan) for name, side in report.sides.items()}
    brightest = max(max(each, default=0) for each in stretches.values())
    again = list(measure_carotid(shifted, scan).sides.values())
    forked = any(side.bifurcation_lps_mm for side in report.sides.values())
    doubts = {
        name: _not_a_carotid(side, stretches[name] if angiogram else [])
        or (not forked and _UNFORKED)
        or (angiogram and _dimmed(side, stretches[name], brightest))
        or (angiogram and _ends_in_contrast(side, stretches[name], scan))
        or _changed(side, _same_carotid(side, again))
        for name, side in report.sides.items()
    }
    return withhold(report, {name: doubt for name, doubt in doubts.items() if doubt})


def _stretches_hu(side: Side, scan: Volume) -> list[float]:
    """The median attenuation on the centreline of each stretch that is wide enough to show it."""
    profile = side.profile
    diameter_mm = np.array(profile.diameter_mm, float)
    wide = diameter_mm >= min(_RESOLVED_MM, np.nanmax(diameter_mm, initial=0))
    if not wide.any():
        return []
    hu = sample(scan, np.array(profile.position_lps_mm)[wide])
    step_mm = profile.distance_mm[1] - profile.distance_mm[0]
    parts = np.array_split(hu, max(1, int(len(hu) * step_mm / _STRETCH_MM)))
    return [float(np.nanmedian(part)) for part in parts]


def _not_a_carotid(side: Side, stretches_hu: list[float]) -> str | None:
    diameters_mm = [value for value in side.profile.diameter_mm if value]
    if stretches_hu and (hu := float(np.median(stretches_hu))) < LEAST_ARTERIAL_HU:
        return _UNENHANCED.format(hu)
    if stretches_hu and hu > MOST_ARTERIAL_HU:
        return _TOO_DENSE.format(hu)
    if not diameters_mm or np.ptp(side.profile.distance_mm) < _SHORTEST_MM:
        return _TOO_SHORT
    calibre_mm = np.percentile(diameters_mm, 80)
    return (
        None if _CALIBRE_MM[0] <= calibre_mm <= _CALIBRE_MM[1] else _WRONG_SIZE.format(calibre_mm)
    )


def _dimmed(side: Side, stretches_hu: list[float], brightest_hu: float) -> str | None:
    """Beyond a near-occlusion the contrast arrives late, but then there is no grade to doubt."""
    graded = side.stenosis_nascet_percent is not None
    dimmest_hu = min(stretches_hu) if graded else max(stretches_hu)
    return _DIM if dimmest_hu < _DIMMEST_SHARE * brightest_hu else None


def _ends_in_contrast(side: Side, stretches_hu: list[float], scan: Volume) -> str | None:
    """At a lumen's true edge the attenuation falls to about half, or rises into calcium."""
    if (side.stenosis_nascet_percent or 0) < _EDGE_CHECKED_FROM_PERCENT:
        return None
    ends = np.array(side.min_lumen_calipers_lps_mm)
    beyond = ends + _BEYOND_EDGE_MM * np.outer((-1, 1), unit(ends[1] - ends[0]))
    shares = sample(scan, beyond) / np.median(stretches_hu)
    low, high = _CONTRAST_SHARES
    return _TOO_NARROW if ((shares > low) & (shares < high)).any() else None


def _same_carotid(side: Side, others: list[Side]) -> Side | None:
    """By its course, since a carotid that is left alone may lose the name of its side."""
    ours = side.profile.position_lps_mm
    theirs = (other for other in others if other.profile.position_lps_mm)
    apart = [(cdist(ours, other.profile.position_lps_mm).min(), other) for other in theirs]
    apart_mm, nearest = min(apart, key=lambda pair: pair[0], default=(inf, None))
    return nearest if apart_mm <= _MOST_SHIFT_MM else None


def _changed(side: Side, again: Side | None) -> str | None:
    if again is None:
        return _UNSTABLE.format("this carotid is not found")
    forks = side.bifurcation_lps_mm, again.bifurcation_lps_mm
    if forks[0] and forks[1] and dist(forks[0], forks[1]) > _MOST_SHIFT_MM:
        return _UNSTABLE.format("the bifurcation moves")
    if side.possible_near_occlusion and not again.possible_near_occlusion:
        return _UNSTABLE.format("it no longer looks nearly occluded")
    if (percent := side.stenosis_nascet_percent) is None:
        return None
    if again.stenosis_nascet_percent is None:
        return _UNSTABLE.format("the stenosis can no longer be graded")
    if abs(again.stenosis_nascet_percent - percent) > MOST_SHIFT_POINTS:
        return _UNSTABLE.format(f"the stenosis changes by over {MOST_SHIFT_POINTS} points")
    return None
