"""An evaluation as a table for the terminal, as spreadsheets and as a picture."""

from collections.abc import Iterable, Sequence
from io import StringIO
from math import ceil
from pathlib import Path
from statistics import fmean, stdev

from rich.console import Console
from rich.table import Column, Table

from model.atomic import replacing
from model.errors import Refused
from model.tables import Row, to_csv
from model.train.evaluate.scores import Evaluation, Spread, Summary

SYNTHETIC = "Synthetic: these scores say nothing about patients."


def format_summary(evaluation: Evaluation) -> str:
    rules = evaluation.rules
    header = (
        *("label", "Dice %", f"HD95 {rules.hd95_unit}", "volume error mL"),
        *("lesions found", "false +/scan", "both empty", "one empty"),
    )
    rows = [
        (
            label,
            _mean_sd(summary.dice, scale=100),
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
    mean = "-" if evaluation.mean_dice is None else f"{100 * evaluation.mean_dice:.2f}"
    lines = [
        _aligned(header, rows),
        f"\nCases: {cases}. Mean Dice over labels: {mean}. Convention: {evaluation.convention}.",
        f"Both masks empty: Dice {both_dice}, HD95 {both_hd95}."
        f" One empty: Dice 0, HD95 {one_hd95}.",
        *evaluation.warnings,
        *[SYNTHETIC] * evaluation.synthetic,
    ]
    return "\n".join(lines)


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


def check_folder(out: Path) -> None:
    """A dataset's table of patients is called cases.csv too."""
    for name in ("cases.csv", "summary.csv"):
        if (out / name).exists() and not (out / "evaluation.json").exists():
            raise Refused(f"{out / name} is not an earlier evaluation's; choose another --out.")


def save_evaluation(evaluation: Evaluation, out: Path) -> None:
    """Writes evaluation.json, cases.csv, summary.csv and bland_altman.png."""
    context: Row = {
        "hd95_unit": evaluation.rules.hd95_unit,
        "convention": evaluation.convention,
        "synthetic": evaluation.synthetic,
    }
    files = {
        "evaluation.json": evaluation.model_dump_json(indent=2).encode() + b"\n",
        "cases.csv": to_csv(score.model_dump() | context for score in evaluation.scores),
        "summary.csv": to_csv(_flat(*item) | context for item in evaluation.summary.items()),
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with replacing(out / name) as draft:
            draft.write_bytes(content)
    with replacing(out / "bland_altman.png") as draft:
        _draw_bland_altman(evaluation, draft)


def _flat(label: str, summary: Summary) -> Row:
    row: Row = {"label": label}
    for name, value in summary:
        if value is None or isinstance(value, Spread):
            row |= {f"{name}_{part}": getattr(value, part, None) for part in Spread.model_fields}
        else:
            row[name] = value
    return row


def _draw_bland_altman(evaluation: Evaluation, path: Path) -> None:
    from matplotlib.figure import Figure

    count = len(evaluation.summary)
    columns = min(count, 4)
    rows = ceil(count / columns)
    figure = Figure(figsize=(max(4 * columns, 6), 3.2 * rows + 0.4), layout="constrained")
    for number, label in enumerate(evaluation.summary, start=1):
        axes = figure.add_subplot(rows, columns, number)
        scores = [score for score in evaluation.scores if score.label == label]
        errors = [score.volume_error_ml for score in scores]
        axes.scatter([(s.predicted_ml + s.true_ml) / 2 for s in scores], errors, s=14, alpha=0.7)
        bias = fmean(errors)
        axes.axhline(bias, color="black", linewidth=1)
        title = f"{label}\nbias {bias:.3g} mL"
        if len(errors) > 1:
            low, high = (bias + sign * 1.96 * stdev(errors) for sign in (-1, 1))
            for limit in (low, high):
                axes.axhline(limit, color="grey", linewidth=1, linestyle="--")
            title += f", 95% limits {low:.3g} to {high:.3g}"
        axes.set_title(title, fontsize=10, parse_math=False)
        axes.set(xlabel="mean of both volumes (mL)", ylabel="predicted − true (mL)")
    if evaluation.synthetic:
        figure.suptitle(SYNTHETIC)
    figure.savefig(path, dpi=120)
