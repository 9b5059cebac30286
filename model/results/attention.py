"""Why a result needs a reader sooner than others do. The weights are ours, and only rank."""

from dataclasses import dataclass

from model.report.carotid.schema import CarotidReport, Side
from model.report.schema import FINE_TUNED_WARNING, SYNTHETIC_WARNING, Report

THRESHOLDS_PERCENT = (50, 70)  # of NASCET, where treatment changes
NEAR_POINTS = 5

_WITHHELD, _NEAR_THRESHOLD, _WARNED = 100, 20, 1


@dataclass(frozen=True)
class Reason:
    weight: int
    text: str


def reasons(report: Report) -> list[Reason]:
    """The weightiest first. That a model is synthetic is said of all its results, so of none."""
    found = _carotid_reasons(report.carotid) if report.carotid else []
    if not any(report.volumes_ml.values()):
        found = [Reason(2 * _WITHHELD, "Nothing was segmented")]
    elif count := len(set(report.warnings) - {SYNTHETIC_WARNING, FINE_TUNED_WARNING}):
        found.append(Reason(_WARNED * count, f"{count} warning{'s' * (count > 1)}"))
    return sorted(found, key=lambda reason: -reason.weight)


def worst_stenosis_percent(report: Report) -> float:
    """For sorting: a near-occlusion comes just below an occlusion, and no figure below 0."""
    sides = report.carotid.sides.values() if report.carotid else ()
    percents = [99.5 if s.possible_near_occlusion else s.stenosis_nascet_percent for s in sides]
    return max((percent for percent in percents if percent is not None), default=-1)


def _carotid_reasons(carotid: CarotidReport) -> list[Reason]:
    if carotid.unknown_side:
        return [Reason(_WITHHELD, "The carotid's side is unknown")]
    sides = {"Right": carotid.right, "Left": carotid.left}
    return [reason for name, side in sides.items() if (reason := _side_reason(name, side))]


def _side_reason(name: str, side: Side | None) -> Reason | None:
    if side is None:
        return Reason(_WITHHELD, f"{name} carotid not found")
    if side.possible_near_occlusion:
        return Reason(_WITHHELD, f"{name} possible near-occlusion")
    if (percent := side.stenosis_nascet_percent) is None:
        return Reason(_WITHHELD, f"{name} stenosis withheld")
    apart, threshold = min((abs(percent - each), each) for each in THRESHOLDS_PERCENT)
    if apart <= NEAR_POINTS:
        return Reason(_NEAR_THRESHOLD - apart, f"{name} stenosis near {threshold}%")
    return None
