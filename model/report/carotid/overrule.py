"""The carotid report again, with what a reader has set in place of what was found."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from model.errors import Refused
from model.report.carotid.anatomy.locate import Carotids, locate_carotids
from model.report.carotid.course import Course, course_through, find_narrowing, trace_course
from model.report.carotid.doubt import doubt_about, withhold
from model.report.carotid.measure import measure_traced
from model.report.carotid.schema import CarotidReport, Position, Side
from model.report.carotid.stenosis import Narrowing
from model.report.correction import SideOverrides
from model.scans.volume import Volume

_FROM_CENTRELINE_MM = 6  # a wide bulb's radius
_CLEARLY_NEARER_MM = 1.5  # to one branch than to the other
_NEAREST_SECTION_MM = 1  # along the vessel

_OCCLUDED = "A reader marked this carotid as occluded."
_NOT_DISTAL = "NASCET's reference must lie beyond the minimum."
_OF_AN_OCCLUSION = {
    **dict.fromkeys(
        ["stenosis_nascet_percent", "stenosis_ecst_percent", "stenosis_area_percent"], 100
    ),
    **dict.fromkeys(["min_lumen_diameter_mm", "min_lumen_equivalent_diameter_mm"], 0.0),
    "min_lumen_area_mm2": 0.0,
    "stenosis_grade": "occluded",
    "possible_near_occlusion": False,
}
# Beside an occlusion the branch that was followed may be the ECA, and these do not depend on it.
_KEPT_WHEN_OCCLUDED = {
    *("lumen_volume_ml", "lumen_volume_near_bifurcation_ml", "bifurcation_lps_mm", "profile"),
    *("plaque_volume_ml", "plaque_volume_near_bifurcation_ml"),
    *("calcified_volume_ml", "low_attenuation_volume_ml"),
}


def overrule(
    automatic: CarotidReport, mask: Volume, scan: Volume, overrides: Mapping[str, SideOverrides]
) -> CarotidReport:
    """What `automatic` withheld as doubtful stays so, unless the reader has marked that vessel."""
    said = {name: overrides.get(name, SideOverrides()) for name in (*automatic.sides, *overrides)}
    found_as = _final_names(automatic, said)
    said = {side: said[name] for side, name in found_as.items()}
    before = {side: automatic.sides[n] for side, n in found_as.items() if n in automatic.sides}
    report = automatic
    if before:
        carotids = locate_carotids(mask, scan)
        by_side = {side: carotids.by_side[found_as[side]] for side in before}
        carotids = replace(carotids, by_side=by_side)
        traced = {side: _trace(carotids, side, said[side]) for side in before}
        report = measure_traced(carotids, traced, scan)

    doubts = {
        side: doubt
        for side, earlier in before.items()
        if (doubt := doubt_about(earlier))
        and not {"ICA", "minimum", "reference"} & {*said[side].names}
    }
    sides = withhold(report, doubts).sides
    warnings = withhold(
        report, {s: why for s, why in doubts.items() if not said[s].occluded}
    ).warnings
    for side in (side for side, own in said.items() if own.occluded):
        sides[side] = _occluded(sides.get(side) or _absent(automatic.null_reasons[found_as[side]]))
    reasons = {side: why for side, why in report.null_reasons.items() if side not in sides}
    for side in (
        reasons.keys() & automatic.null_reasons.keys() if not automatic.unknown_side else ()
    ):
        reasons[side] = automatic.null_reasons[side]
    changes = {"null_reasons": reasons, "warnings": warnings}
    return report.model_copy(update=sides | changes)


def _final_names(automatic: CarotidReport, said: Mapping[str, SideOverrides]) -> dict[str, str]:
    """Each carotid's automatic name, by the side that it is now on."""
    for name in said.keys() - automatic.sides.keys():
        if said[name].names != ["occlusion"] or name == "unknown_side":
            raise Refused(
                f"The automatic report has no carotid under '{name}', so correct the mask; a side"
                " without one can only be marked as occluded."
            )
    found_as = {own.side or name: name for name, own in said.items()}
    if len(found_as) < len(said):
        raise Refused("Two carotids would be on one side; to swap them, give `side` for both.")
    if "unknown_side" in found_as and len(found_as) > 1:
        raise Refused("First give the `side` of the carotid under 'unknown_side'.")
    return found_as


def _trace(carotids: Carotids, side: str, own: SideOverrides) -> tuple[Course, Narrowing]:
    if own.ica_position_lps_mm:
        course = course_through(carotids, side, _branch_at(carotids, side, own.ica_position_lps_mm))
    else:
        course = trace_course(carotids, side)
    if own.occluded:
        return replace(course, contested=False), Narrowing(reason=_OCCLUDED)
    found = find_narrowing(course)
    if own.minimum is None and own.reference is None:
        return course, found
    if not course.is_traced:
        raise Refused(f"{course.unnamed} Mark the ICA before its minimum or reference.")
    narrowest, reference = (
        automatic if place is None else _section_at(course, place, name)
        for name, place, automatic in (
            ("minimum", own.minimum, found.narrowest),
            ("reference", own.reference, found.reference),
        )
    )
    if narrowest is not None and reference is not None and reference <= narrowest:
        if own.reference is not None:
            raise Refused(_NOT_DISTAL)
        found, reference = Narrowing(reason=_NOT_DISTAL), None
    missing = "minimum" if narrowest is None else "reference"
    return course, Narrowing(narrowest, reference, f"{found.reason} Mark the {missing} too.")


def _branch_at(carotids: Carotids, side: str, point_mm: Position) -> int:
    centres_mm = carotids.lumen.skeleton.centre_mm
    apart_mm = [
        np.linalg.norm(centres_mm[branch.path] - point_mm, axis=1).min()
        for branch in carotids.by_side[side].branches
    ]
    if not apart_mm:
        raise Refused("This carotid does not divide in the mask, so no branch can be the ICA.")
    if min(apart_mm) > _FROM_CENTRELINE_MM or np.ptp(apart_mm) < _CLEARLY_NEARER_MM:
        raise Refused(
            "The ICA's point must lie in one of this carotid's two branches, clear of the"
            " bifurcation."
        )
    return int(np.argmin(apart_mm))


def _section_at(course: Course, place: Position | float, name: str) -> int:
    main = course.main
    if isinstance(place, tuple):
        apart_mm = np.linalg.norm(main.line.points_mm - place, axis=1)
        if apart_mm.min() > _FROM_CENTRELINE_MM:
            raise Refused(
                f"The {name}'s point lies {apart_mm.min():.0f} mm from the common and internal"
                " carotid; it must be inside them, in LPS millimetres."
            )
        place = float(main.distance_mm[apart_mm.argmin()])
    off_mm = np.where(np.isnan(main.vessel.diameter_mm), np.inf, abs(main.distance_mm - place))
    if off_mm.min() > _NEAREST_SECTION_MM:
        raise Refused(
            f"The profile has no diameter at {place:.1f} mm, so the {name} cannot be there."
        )
    return int(off_mm.argmin())


def _absent(reason: str) -> Side:
    return Side(lumen_volume_ml=0, null_reasons=dict.fromkeys(_KEPT_WHEN_OCCLUDED, reason))


def _occluded(side: Side) -> Side:
    values = {name: getattr(side, name) for name in _KEPT_WHEN_OCCLUDED} | _OF_AN_OCCLUSION
    reasons = {
        name: side.null_reasons[name] if name in _KEPT_WHEN_OCCLUDED else _OCCLUDED
        for name, field in Side.model_fields.items()
        if field.default is None and values.get(name) is None
    }
    plaques = [plaque.model_copy(update={"segment": None}) for plaque in side.plaques]
    return Side.model_validate(values | {"null_reasons": reasons, "plaques": plaques})
