"""The narrowest lumen, the distal reference and the NASCET grade, from a diameter profile."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from model.report.carotid.centreline.fitting import STEP_MM, Vessel
from model.report.carotid.schema import Grade
from model.scans.points import Flags, Floats

# Distances from the bifurcation. The skull base lies 70 mm or more up the internal carotid.
_COMMON_FROM_MM = -40
_BULB_ENDS_MM = 20
_NECK_ENDS_MM = 60
_REFERENCE_ENDS_MM = 80
_REFERENCE_LENGTH_MM = 25
_PARALLEL_OVER_MM = 5
_SHORTEST_REFERENCE_MM = 2
_SKULL_FROM_MM = 45

# Shares of the diameter that a section is compared with.
_NARROWER = 0.85  # more than voxels alone explain
_EXTERNAL_SHARE = 0.82  # the step down from a common carotid into its external
_LESION_SHARE = 0.75

NO_BIFURCATION = "No carotid bifurcation was found in the mask."
_BROKEN = "The lumen is broken, by an occlusion or by an error in the mask."
_ENDS_EARLY = "The internal carotid ends in the neck, by an occlusion or by an error in the mask."
_NO_REFERENCE = "The mask shows no healthy internal carotid with parallel walls beyond the bulb."
_TOO_SHORT = "The vessel is too short to have a whole cross-section."
_MAY_BE_EXTERNAL = (
    "No bifurcation was found, and the narrowest part may be the external carotid beyond an "
    "occluded internal one."
)


@dataclass(frozen=True)
class Narrowing:
    """Section numbers on the vessel's line. `reason` explains whichever is missing."""

    narrowest: int | None = None
    reference: int | None = None
    reference_mm: float | None = None
    reason: str = ""


def narrowing_of_carotid(vessel: Vessel, distance_mm: Floats, diseased: Flags) -> Narrowing:
    """For a line up the common and internal carotid; `diseased` marks sections with plaque."""
    diameter_mm = vessel.diameter_mm
    skull_mm = _skull_base_mm(vessel, distance_mm)
    neck = (distance_mm >= _COMMON_FROM_MM) & (distance_mm <= min(_NECK_ENDS_MM, skull_mm))
    if any(neck[vessel.line.section_at(np.array(gap))].any() for gap in vessel.gaps_mm):
        return Narrowing(reason=_BROKEN)
    distal = (distance_mm >= _BULB_ENDS_MM) & (distance_mm <= min(_REFERENCE_ENDS_MM, skull_mm))
    healthy = np.flatnonzero(distal & _parallel(diameter_mm) & ~diseased)

    def reference_beyond(section: int) -> tuple[int, float] | None:
        stretch = healthy[healthy > section][: int(_REFERENCE_LENGTH_MM / STEP_MM)]
        if len(stretch) * STEP_MM < _SHORTEST_REFERENCE_MM:
            return None
        median_mm = float(np.median(diameter_mm[stretch]))
        typical = stretch[np.abs(diameter_mm[stretch] - median_mm) <= 0.05 * median_mm]
        return int(np.median(typical if len(typical) else stretch)), median_mm

    sections = np.flatnonzero(neck & np.isfinite(diameter_mm))
    if not len(sections):
        return Narrowing(reason=_TOO_SHORT)
    # The lesion is narrow for the vessel beyond it. A vessel that just tapers on has none.
    references = {
        section: found for section in sections.tolist() if (found := reference_beyond(section))
    }
    narrowest = int(sections[diameter_mm[sections].argmin()])
    if not references:
        if not vessel.leaves_scan and not _recovers(diameter_mm, narrowest):
            return Narrowing(reason=_ENDS_EARLY)
        return Narrowing(narrowest, reason=_NO_REFERENCE)
    lesion = min(references, key=lambda section: diameter_mm[section] / references[section][1])
    if diameter_mm[lesion] > _NARROWER * references[lesion][1]:
        lesion = min(references)
    reference, reference_mm = references[lesion]
    before = sections[sections <= reference]
    graded = int(before[diameter_mm[before].argmin()])
    if diameter_mm[narrowest] < _NARROWER * diameter_mm[graded] and (
        diseased[narrowest] or _recovers(diameter_mm, narrowest)
    ):
        return Narrowing(narrowest, reason=_NO_REFERENCE)  # a tighter lesion, past any reference
    return Narrowing(graded, reference, reference_mm)


def narrowing_of_plain_vessel(vessel: Vessel) -> Narrowing:
    """Without a bifurcation there is no reference, and the upper part has no name."""
    if vessel.gaps_mm:
        return Narrowing(reason=_BROKEN)
    diameter_mm = vessel.diameter_mm
    sections = np.flatnonzero(np.isfinite(diameter_mm))
    if not len(sections):
        return Narrowing(reason=_TOO_SHORT)
    whole_mm = diameter_mm[sections]
    rim_mm = _rim_mm(whole_mm)
    common_mm = np.percentile(whole_mm, 90)
    steps_down = rim_mm[len(rim_mm) * 4 // 5] < _EXTERNAL_SHARE * common_mm
    focal = sections[whole_mm < (_LESION_SHARE if steps_down else _NARROWER) * rim_mm]
    if steps_down:  # about where the bifurcation would be; far above that lies the skull
        step = sections[rim_mm >= 0.9 * common_mm][-1]
        focal = focal[(focal - step) * STEP_MM <= _NECK_ENDS_MM]
    if len(focal):
        return Narrowing(int(focal[diameter_mm[focal].argmin()]), reason=NO_BIFURCATION)
    if whole_mm.min() < _EXTERNAL_SHARE * common_mm:
        return Narrowing(reason=_MAY_BE_EXTERNAL)
    return Narrowing(int(sections[whole_mm.argmin()]), reason=NO_BIFURCATION)


def has_lesion(diameter_mm: Floats) -> bool:
    """Whether this stretch narrows markedly and widens again."""
    return bool((diameter_mm < _LESION_SHARE * _rim_mm(diameter_mm)).any())


def tighter_lesion_mm(vessel: Vessel, distance_mm: Floats, graded: int) -> float | None:
    """Where a lesion tighter than the graded one lies, below the skull but outside the search."""
    diameter_mm = vessel.diameter_mm
    in_neck = distance_mm <= min(_REFERENCE_ENDS_MM, _skull_base_mm(vessel, distance_mm))
    bound_mm = np.minimum(_LESION_SHARE * _rim_mm(diameter_mm), _NARROWER * diameter_mm[graded])
    tighter = np.flatnonzero(in_neck & (diameter_mm < bound_mm))
    return float(distance_mm[tighter[diameter_mm[tighter].argmin()]]) if len(tighter) else None


def may_be_near_occlusion(
    narrowest_mm: float, distal_mm: float, opposite_mm: float | None, external_mm: float
) -> bool:
    """Three of Bartlett's four CTA signs of a collapsed distal internal carotid (AJNR 2006)."""
    small = distal_mm <= 3.5
    # With no normal internal carotid to compare with, its own size counts twice.
    smaller = distal_mm <= 0.87 * opposite_mm if opposite_mm and opposite_mm > 3.5 else small
    return sum([narrowest_mm <= 1.3, small, smaller, distal_mm <= 1.27 * external_mm]) >= 3


def nascet(narrowest_mm: float, reference_mm: float) -> tuple[int, Grade]:
    percent = max(0, round(100 * (1 - narrowest_mm / reference_mm)))
    return percent, "mild" if percent < 50 else "moderate" if percent < 70 else "severe"


def _rim_mm(diameter_mm: Floats) -> Floats:
    """The widest the vessel gets on its narrower hand: equal to the diameter all along a taper."""
    return np.fmin(np.fmax.accumulate(diameter_mm), np.fmax.accumulate(diameter_mm[::-1])[::-1])


def _recovers(diameter_mm: Floats, section: int) -> bool:
    return bool(np.nanmax(diameter_mm[section:]) > 1.25 * diameter_mm[section])


def _parallel(diameter_mm: Floats) -> Flags:
    half = int(_PARALLEL_OVER_MM / STEP_MM / 2)
    windows = sliding_window_view(np.pad(diameter_mm, half, "edge"), 2 * half + 1)
    spread_mm = np.fmax.reduce(windows, axis=1) - np.fmin.reduce(windows, axis=1)
    return spread_mm < np.maximum(0.08 * diameter_mm, 0.3)


def _skull_base_mm(vessel: Vessel, distance_mm: Floats) -> float:
    """Where the internal carotid, well above the bulb, turns aside as it does in the skull."""
    tangents = vessel.line.tangents
    course = tangents[(distance_mm > -20) & (distance_mm < 40)].mean(axis=0)
    turned = (distance_mm > _SKULL_FROM_MM) & (tangents @ course < 0.4 * np.linalg.norm(course))
    return float(distance_mm[turned].min(initial=np.inf))
