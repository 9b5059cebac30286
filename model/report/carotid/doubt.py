"""A side whose mask is doubted keeps its place in the report, but not its figures."""

from collections.abc import Mapping
from math import isclose

from model.report.carotid.schema import CarotidReport, Side

# What still helps a reader to find and check it.
_KEPT = {"lumen_volume_ml", "bifurcation_lps_mm", "profile", "null_reasons"}
_ROUNDING_ML = 3e-4  # of a few volumes that have four decimals each


def doubt_about(side: Side) -> str | None:
    """Why its figures are withheld. Nothing else withholds the volume of its plaque."""
    return side.null_reasons.get("plaque_volume_ml")


def withhold(report: CarotidReport, doubts: Mapping[str, str]) -> CarotidReport:
    """`doubts` has a sentence for each side to withhold. Warnings about its figures go too."""
    sides, warnings = {}, report.warnings
    for name, doubt in doubts.items():
        sides[name] = _without_figures(report.sides[name], doubt)
        which = "" if name == "unknown_side" else f"{name} "
        about = f"of the {which}carotid", f"of the {which}internal carotid"
        warnings = [each for each in warnings if not any(words in each for words in about)]
        warnings.append(f"The {which}carotid gets no stenosis or plaque figure. {doubt}")
    return report.model_copy(update=sides | {"warnings": warnings})


def lasting_doubts(
    before: CarotidReport, plaque_ml_before: float, after: CarotidReport
) -> dict[str, str]:
    """The doubts about sides that a correction left as they were, judged by their volumes."""
    doubts = {name: doubt for name, side in before.sides.items() if (doubt := doubt_about(side))}
    untouched = {
        name: doubts[name]
        for name, side in after.sides.items()
        if name in doubts and side.lumen_volume_ml == before.sides[name].lumen_volume_ml
    }
    if untouched != doubts:  # only their joint plaque is known, and that may have gone with it
        return untouched
    shown_ml = sum(side.plaque_volume_ml or 0 for side in before.sides.values())
    withheld_ml = plaque_ml_before - shown_ml - before.other_plaque_volume_ml
    now_ml = sum(after.sides[name].plaque_volume_ml or 0 for name in doubts)
    return doubts if isclose(now_ml, withheld_ml, abs_tol=_ROUNDING_ML) else {}


def _without_figures(side: Side, reason: str) -> Side:
    withheld = [name for name, field in Side.model_fields.items() if field.default is None]
    reasons = {name: reason for name in withheld if name not in _KEPT}
    return Side(**side.model_dump(include=_KEPT) | {"null_reasons": side.null_reasons | reasons})
