"""The narrowest lumen, the distal reference and the NASCET grade, from a diameter profile.

Limits with no source beside them are ours. docs/measurements.md lists the sources.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import label

from model.report.carotid.centreline.line import STEP_MM
from model.report.carotid.centreline.vessel import Vessel
from model.report.carotid.schema import Grade
from model.scans.points import Flags, Floats, Ints

# Along the vessel from the bifurcation. The siphon, where the ICA narrows, lies 80 mm up or more.
GRADED_MM = (-40, 60)
_REFERENCE_MM = (20, 80)  # NASCET's reference lies beyond the bulb, where the walls are parallel
_BULB_BEGINS_MM = -10
_BRANCH_MM = (-5, 50)
_REFERENCE_LENGTH_MM = (2, 25)
_PARALLEL_OVER_MM = 5
_PARALLEL_SHARE, _PARALLEL_WITHIN_MM = 0.08, 0.3  # whichever allows more
_WALLED_SHARE = 0.75  # of a reference section's outline
_NORMAL_OVER_MM = 10  # of parallel walls, which is longer than a focal stenosis has
_INTERNAL_SHARES = (0.57, 0.95)  # of its CCA: a normal distal ICA at the least and at the most
_THIN_BRANCH_SHARE = 0.5
_PLAQUE_FREE_PERCENTILE = 75  # a mask may show a narrowing without its plaque
_TYPICAL_SHARE = 0.003  # within which a section has the reference stretch's median diameter
_WEB_WITHIN_MM, _WEB_WIDENS_MM = 2, 0.7  # the lumen widens by so much on both sides of a web
_HIDDEN_MM = 0.6  # by which a web's opening is narrower than the fitted wall shows

# Shares of the diameter that a section is compared with.
NARROWED_SHARE = 0.85  # more than voxels and a healthy vessel's own waists explain
_WAIST_SHARE = 0.8
_KINK_WAIST_SHARE = 0.7  # where a kink's own limbs touch, and the sections are askew too
_LESION_SHARE = 0.75
_RECOVERED_SHARE = 0.8  # of the lumen beyond
_EXTERNAL_SHARE = 0.82  # the step down from a common carotid into its external
_COMMON_SHARE = 0.9
_COMMON_PERCENTILE = 90
_UPPER_SHARE = 0.8  # of a vessel's length, where its upper part is judged

_NO_NARROWING_BELOW_PERCENT = 10  # the narrowest of many healthy sections reads a few percent
_MODERATE_FROM_PERCENT, _SEVERE_FROM_PERCENT = 50, 70  # NASCET's bands

# Bartlett's four signs of a near-occlusion on CTA (AJNR 2006), of which three must be present.
_TIGHT_MM = 1.3
_COLLAPSED_MM = 3.5
_SHARE_OF_OPPOSITE = 0.87
_TIMES_EXTERNAL = 1.27
_LEAST_SIGNS = 3
_STENOSED_MM = 2.2  # about 50 % (Bartlett): a small ICA with a wider lumen has not collapsed

NO_BIFURCATION = "No carotid bifurcation was found in the mask."
_BROKEN = "The lumen is broken, by an occlusion or by an error in the mask."
_ENDS_EARLY = "The internal carotid ends in the neck, by an occlusion or by an error in the mask."
_NO_REFERENCE = "The mask shows no healthy internal carotid with parallel walls beyond the bulb."
_TANGLED = "The carotid runs into another vessel in the mask, and cannot be followed."
_TOO_WIDE = "The branch is as wide as the common carotid, so it may not be the internal one."
_TOO_THIN = (
    "The branch is under half as wide as the common carotid, so it may be the external one beside "
    "an occluded internal one."
)
_WEB = "The narrowing is as short as a web, and tighter than its sections can measure."
_TOO_SHORT = "The vessel is too short to have a whole cross-section."
_MAY_BE_EXTERNAL = (
    "No bifurcation was found, and the narrowest part may be the external carotid beyond an "
    "occluded internal one."
)


@dataclass(frozen=True)
class Narrowing:
    """Sections of a vessel, from which every figure follows. `reason` explains a missing one."""

    narrowest: int | None = None
    reference: int | None = None
    reason: str = ""


def narrowing_of_carotid(
    vessel: Vessel, distance_mm: Floats, diseased: Flags, sure_mm: float, external_mm: float | None
) -> Narrowing:
    """For a line up the CCA and ICA, which may be another vessel's beyond `sure_mm`."""
    diameter_mm = vessel.diameter_mm
    graded = _within(distance_mm, GRADED_MM)
    # A stenosis that begins within the graded stretch is graded whole.
    lesions = label(diameter_mm < NARROWED_SHARE * envelope_mm(diameter_mm))[0]
    graded |= (lesions > 0) & np.isin(lesions, lesions[graded]) & (distance_mm < _REFERENCE_MM[1])
    if (vessel.broken & graded).any():
        return Narrowing(reason=_BROKEN)
    # Where two lumens meet, a section may cross the waist between them.
    share = np.where(vessel.kinked & vessel.unwalled, _KINK_WAIST_SHARE, _WAIST_SHARE)
    slight = diameter_mm > share * envelope_mm(diameter_mm)
    waist = (vessel.joined | vessel.unwalled) & ~diseased & slight
    sections = np.flatnonzero(graded & np.isfinite(diameter_mm) & ~waist)
    if not len(sections):
        return Narrowing(reason=_TOO_SHORT)
    distal = _within(distance_mm, _REFERENCE_MM) & (vessel.outline.walled > _WALLED_SHARE)
    healthy = np.flatnonzero(distal & (distance_mm < sure_mm) & _parallel(diameter_mm) & ~diseased)
    common_mm = _common_diameter_mm(
        diameter_mm[graded & ~diseased & (distance_mm < _BULB_BEGINS_MM)]
    )
    healthy = _without_widening(diameter_mm, healthy, common_mm)
    typical = cache(lambda first: _typical_section(diameter_mm, healthy[first:]))
    firsts = np.searchsorted(healthy, sections, "right").tolist()
    references = {
        section: found
        for section, first in zip(sections.tolist(), firsts, strict=True)
        if (found := typical(first)) is not None
    }
    narrowest = int(sections[diameter_mm[sections].argmin()])
    if not references:
        if sure_mm < distance_mm[-1]:
            return Narrowing(reason=_TANGLED)
        if not vessel.leaves_scan and not _recovers(diameter_mm, narrowest):
            return Narrowing(reason=_ENDS_EARLY)
        return Narrowing(narrowest, reason=_NO_REFERENCE)
    # The lesion is narrow for the vessel beyond it. A vessel that just tapers on has none.
    lesion = min(references, key=lambda at: diameter_mm[at] / diameter_mm[references[at]])
    if diameter_mm[lesion] > NARROWED_SHARE * diameter_mm[references[lesion]]:
        lesion = min(references)
    before = sections[sections <= references[lesion]]
    least = int(before[diameter_mm[before].argmin()])
    if diameter_mm[narrowest] < NARROWED_SHARE * diameter_mm[least] and (
        diseased[narrowest] or _recovers(diameter_mm, narrowest)
    ):  # a tighter lesion, past any reference
        if distance_mm[narrowest] > sure_mm:
            return Narrowing(reason=_TANGLED)
        return Narrowing(narrowest if diseased[narrowest] else None, reason=_NO_REFERENCE)
    if diameter_mm[references[lesion]] > _INTERNAL_SHARES[1] * common_mm:
        return Narrowing(reason=_TOO_WIDE)
    thin_mm = np.minimum(_THIN_BRANCH_SHARE * common_mm, external_mm or 0)
    thin = diameter_mm[references[lesion]] < thin_mm
    if thin and diameter_mm[least] > _STENOSED_MM:  # so it has not collapsed beyond a stenosis
        return Narrowing(reason=_TOO_THIN)
    # A narrowing without plaque that ends where two vessels meet is a passage into the other.
    onward = slice(least, references[lesion] + 1)
    narrowed = ~(diameter_mm[onward] >= NARROWED_SHARE * diameter_mm[references[lesion]])
    if not diseased[least] and (vessel.joined[onward] & np.logical_and.accumulate(narrowed)).any():
        return Narrowing(reason=_TANGLED)
    if (vessel.ball_mm[before] < diameter_mm[least] - _HIDDEN_MM)[_webs(diameter_mm)[before]].any():
        return Narrowing(None, references[lesion], _WEB)
    return Narrowing(least, references[lesion])


def narrowing_of_unforked(vessel: Vessel) -> Narrowing:
    """Without a bifurcation there is no reference, and the upper part has no name."""
    if vessel.broken.any():
        return Narrowing(reason=_BROKEN)
    diameter_mm = vessel.diameter_mm
    sections = np.flatnonzero(np.isfinite(diameter_mm))
    if not len(sections):
        return Narrowing(reason=_TOO_SHORT)
    whole_mm = diameter_mm[sections]
    healthy_mm = envelope_mm(whole_mm)
    common_mm = np.percentile(whole_mm, _COMMON_PERCENTILE)
    steps_down = healthy_mm[int(_UPPER_SHARE * len(sections))] < _EXTERNAL_SHARE * common_mm
    focal = sections[whole_mm < (_LESION_SHARE if steps_down else NARROWED_SHARE) * healthy_mm]
    if steps_down:  # about where the bifurcation would be; far above that lies the skull
        step = sections[healthy_mm >= _COMMON_SHARE * common_mm][-1]
        focal = focal[(focal - step) * STEP_MM <= GRADED_MM[1]]
    if len(focal):
        return Narrowing(int(focal[diameter_mm[focal].argmin()]), reason=NO_BIFURCATION)
    if whole_mm.min() < _EXTERNAL_SHARE * common_mm:
        return Narrowing(reason=_MAY_BE_EXTERNAL)
    return Narrowing(int(sections[whole_mm.argmin()]), reason=NO_BIFURCATION)


def has_lesion(vessel: Vessel, distance_mm: Floats) -> bool:
    """Whether a branch narrows markedly and widens again, where it touches no other vessel."""
    own = _within(distance_mm, _BRANCH_MM) & (vessel.outline.walled > _WALLED_SHARE)
    diameter_mm = vessel.diameter_mm[own]
    return bool((diameter_mm < _LESION_SHARE * envelope_mm(diameter_mm)).any())


def tighter_lesion_mm(vessel: Vessel, distance_mm: Floats, graded: int) -> float | None:
    """Where a lesion tighter than the graded one lies, below the siphon but outside the search."""
    diameter_mm = vessel.diameter_mm
    bound_mm = np.minimum(
        _LESION_SHARE * envelope_mm(diameter_mm), NARROWED_SHARE * diameter_mm[graded]
    )
    tighter = np.flatnonzero((distance_mm <= _REFERENCE_MM[1]) & (diameter_mm < bound_mm))
    return float(distance_mm[tighter[diameter_mm[tighter].argmin()]]) if len(tighter) else None


def may_be_near_occlusion(
    narrowest_mm: float, distal_mm: float, opposite_mm: float | None, external_mm: float | None
) -> bool:
    """With no normal vessel to compare it with, the distal ICA's own size stands for that sign."""
    small = distal_mm <= _COLLAPSED_MM
    normal_mm = opposite_mm if opposite_mm and opposite_mm > _COLLAPSED_MM else None
    signs = [
        narrowest_mm <= _TIGHT_MM,
        small,
        distal_mm <= _SHARE_OF_OPPOSITE * normal_mm if normal_mm else small,
        distal_mm <= _TIMES_EXTERNAL * external_mm if external_mm else small,
    ]
    return sum(signs) >= _LEAST_SIGNS and narrowest_mm <= _STENOSED_MM


def percent_less(size: float, normal: float) -> int:
    return max(0, round(100 * (1 - size / normal)))


def grade_of(nascet_percent: int, has_plaque: bool) -> Grade:
    if nascet_percent >= _MODERATE_FROM_PERCENT:
        return "severe" if nascet_percent >= _SEVERE_FROM_PERCENT else "moderate"
    return "mild" if has_plaque or nascet_percent >= _NO_NARROWING_BELOW_PERCENT else "none"


def _within(distance_mm: Floats, limits_mm: tuple[float, float]) -> Flags:
    return (distance_mm >= limits_mm[0]) & (distance_mm <= limits_mm[1])


def _common_diameter_mm(plaque_free_mm: Floats) -> float:
    """Of the healthy CCA, or NaN if the mask shows too little of it."""
    whole_mm = plaque_free_mm[np.isfinite(plaque_free_mm)]
    enough = len(whole_mm) * STEP_MM >= _PARALLEL_OVER_MM
    return float(np.percentile(whole_mm, _PLAQUE_FREE_PERCENTILE)) if enough else np.nan


def _without_widening(diameter_mm: Floats, healthy: Ints, common_mm: float) -> Ints:
    """Beyond a long stretch of normal ICA, a wider lumen is an attached vein or an aneurysm."""
    count = int(_NORMAL_OVER_MM / STEP_MM)
    first_mm = diameter_mm[healthy[:count]]
    if len(first_mm) < count or not first_mm.min() >= _INTERNAL_SHARES[0] * common_mm:
        return healthy
    return healthy[NARROWED_SHARE * diameter_mm[healthy] < first_mm.max()]


def _typical_section(diameter_mm: Floats, healthy: Ints) -> int | None:
    """Among the first of these sections, a central one of those with their median diameter."""
    stretch = healthy[: int(_REFERENCE_LENGTH_MM[1] / STEP_MM)]
    if len(stretch) * STEP_MM < _REFERENCE_LENGTH_MM[0]:
        return None
    off = np.abs(diameter_mm[stretch] / np.median(diameter_mm[stretch]) - 1)
    typical = stretch[off <= max(off.min(), _TYPICAL_SHARE)]
    return int(typical[len(typical) // 2])


def envelope_mm(diameter_mm: Floats) -> Floats:
    """For each section, the smaller of the largest diameter below it and the largest above it."""
    return np.fmin(np.fmax.accumulate(diameter_mm), np.fmax.accumulate(diameter_mm[::-1])[::-1])


def _recovers(diameter_mm: Floats, section: int) -> bool:
    return bool(diameter_mm[section] < _RECOVERED_SHARE * np.nanmax(diameter_mm[section:]))


def _webs(diameter_mm: Floats) -> Flags:
    """Sections in a narrowing so short that the smooth wall may pass over its edge."""
    reach = int(_WEB_WITHIN_MM / STEP_MM)
    padded_mm = np.pad(diameter_mm, reach, "edge")
    beside_mm = np.minimum(padded_mm[: -2 * reach], padded_mm[2 * reach :])
    return beside_mm > diameter_mm + _WEB_WIDENS_MM


def _parallel(diameter_mm: Floats) -> Flags:
    half = int(_PARALLEL_OVER_MM / STEP_MM / 2)
    windows = sliding_window_view(np.pad(diameter_mm, half, "edge"), 2 * half + 1)
    spread_mm = np.fmax.reduce(windows, axis=1) - np.fmin.reduce(windows, axis=1)
    return spread_mm < np.maximum(_PARALLEL_SHARE * diameter_mm, _PARALLEL_WITHIN_MM)
