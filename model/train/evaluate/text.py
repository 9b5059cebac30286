"""An evaluation as tables for the terminal."""

from collections.abc import Iterable, Sequence
from io import StringIO

from rich.console import Console
from rich.table import Column, Table

from model.train.evaluate.carotid.agreement import Agreement
from model.train.evaluate.scores import Difference, Evaluation, Spread
from model.train.evaluate.statistics import Estimate

SYNTHETIC = "Synthetic: these scores say nothing about patients."


def format_summary(evaluation: Evaluation) -> str:
    parts = [
        _scores(evaluation) if evaluation.scores else "",
        _comparison(evaluation.comparison) if evaluation.comparison else "",
        _carotid(evaluation.carotid) if evaluation.carotid else "",
        "\n".join([*evaluation.warnings, *[SYNTHETIC] * evaluation.synthetic]),
    ]
    return "\n\n".join(filter(None, parts))


def _scores(evaluation: Evaluation) -> str:
    rules = evaluation.rules
    header = (
        *("label", "Dice %", "95% CI", "surface Dice %", f"HD95 {rules.hd95_unit}"),
        *("volume error mL", "lesions found", "false +/scan", "both empty", "one empty"),
    )
    rows = [
        (
            label,
            _mean_sd(summary.dice, scale=100),
            _interval(summary.dice, scale=100) or "-",
            _mean_sd(summary.surface_dice, scale=100),
            _mean_sd(summary.hd95),
            _mean_sd(summary.volume_error_ml, digits=3),
            f"{summary.detected_lesions}/{summary.true_lesions}",
            f"{summary.false_positives_per_scan:.2f}",
            str(summary.both_empty),
            str(summary.missed + summary.spurious),
        )
        for label, summary in evaluation.summary.items()
    ]
    both_dice, both_hd95, one_hd95 = (
        "left out" if value is None else f"{value:g}"
        for value in (rules.both_empty_dice, rules.both_empty_hd95, rules.one_empty_hd95)
    )
    cases = len({score.case for score in evaluation.scores})
    patients = len({score.patient for score in evaluation.scores})
    low, high = evaluation.mean_dice_ci or (None, None)
    mean = _estimate(Estimate(value=evaluation.mean_dice, ci_low=low, ci_high=high), scale=100)
    lines = [
        _aligned(header, rows),
        f"\nCases: {cases}. Patients: {patients}. Mean Dice over labels: {mean}."
        f" Convention: {evaluation.convention}.",
        f"Both masks empty: Dice {both_dice}, HD95 {both_hd95}."
        f" One empty: Dice 0, HD95 {one_hd95}."
        f" Surface Dice is within {evaluation.surface_tolerance_mm:g} mm.",
    ]
    return "\n".join(lines)


def _comparison(differences: Sequence[Difference]) -> str:
    header = ("label", "score", "this", "other", "this - other (95% CI)", "p", "cases", "unpaired")
    rows = [
        (
            *(one.label, one.score),
            *(_estimate(Estimate(value=mean), digits=4) for mean in (one.mean, one.other_mean)),
            _estimate(one.difference, digits=4),
            "-" if one.p_value is None else f"{one.p_value:.2g}",
            *(str(one.cases), str(one.unpaired)),
        )
        for one in differences
    ]
    return _aligned(header, rows)


def _carotid(agreement: Agreement) -> str:
    header = (
        *("measurement", "bias (95% CI)", "limits of agreement", "ICC (95% CI)"),
        *("sides", "withheld", "no reference", "neither"),
    )
    rows = []
    for name, one in agreement.measurements.items():
        digits, low, high = 3 if name.endswith("_ml") else 2, one.lower_limit, one.upper_limit
        limits = _interval(Estimate(ci_low=low.value, ci_high=high.value), digits=digits) or "-"
        counts = map(str, (one.pairs, one.withheld, one.no_reference, one.neither))
        rows.append((name, _estimate(one.bias, digits=digits), limits, _estimate(one.icc), *counts))
    detection = [
        (
            f"from {percent} %",
            _estimate(one.sensitivity, scale=100, digits=0),
            f"{one.true_positives}/{one.true_positives + one.false_negatives}",
            str(one.withheld_positives),
            _estimate(one.specificity, scale=100, digits=0),
            f"{one.true_negatives}/{one.true_negatives + one.false_positives}",
            str(one.withheld_negatives),
        )
        for percent, one in agreement.detection.items()
    ]
    shares = ("sensitivity %", "found", "withheld", "specificity %", "cleared", "withheld")
    grades, patients = agreement.grades, len({side.patient for side in agreement.sides})
    parts = [
        f"Carotids against the {agreement.reference}. Sides: {len(agreement.sides)}."
        f" Patients: {patients}.",
        *([_aligned(header, rows)] if rows else []),
        _aligned(("stenosis", *shares), detection),
        f"Weighted kappa of the grade: {_estimate(grades.weighted_kappa)}. Sides: {grades.pairs}."
        f" Withheld: {grades.withheld}. No reference: {grades.no_reference}.",
    ]
    return "\n\n".join(parts)


def _aligned(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *others = header
    columns = (Column(title, justify="right") for title in others)
    table = Table(first, *columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    text = StringIO()
    Console(file=text, width=1000, markup=False, emoji=False, color_system=None).print(table)
    return text.getvalue().rstrip()


def _mean_sd(spread: Spread | None, scale: float = 1, digits: int = 2) -> str:
    return f"{spread.mean * scale:.{digits}f} ± {spread.sd * scale:.{digits}f}" if spread else "-"


def _interval(of: Spread | Estimate | None, scale: float = 1, digits: int = 2) -> str:
    if not of or of.ci_low is None or of.ci_high is None:
        return ""
    return f"{of.ci_low * scale:.{digits}f} to {of.ci_high * scale:.{digits}f}"


def _estimate(estimate: Estimate, scale: float = 1, digits: int = 2) -> str:
    if estimate.value is None:
        return "-"
    interval = _interval(estimate, scale, digits)
    return f"{estimate.value * scale:.{digits}f}" + (f" ({interval})" if interval else "")
