"""Bland-Altman plots of the labels' volumes and of the carotids' measurements."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from model.report.carotid.schema import shown_fields
from model.train.evaluate.carotid.agreement import STENOSIS, Agreement, paired
from model.train.evaluate.scores import Evaluation
from model.train.evaluate.statistics import LIMIT_SD


def draw_volumes(evaluation: Evaluation, title: str, path: Path) -> None:
    figure, panels = _panels(len(evaluation.summary), title)
    for label, axes in zip(evaluation.summary, panels, strict=True):
        pairs = [(s.predicted_ml, s.true_ml) for s in evaluation.scores if s.label == label]
        _bland_altman(axes, pairs, label, "mL", "true")
    figure.savefig(path, dpi=120)


def draw_carotid(agreement: Agreement, title: str, path: Path) -> None:
    """The first panel sets the two stenoses against each other, with the grades' limits."""
    figure, (first, *panels) = _panels(len(agreement.measurements) + 1, title)
    pairs = paired(agreement.sides, STENOSIS)
    first.scatter([p[1] for p in pairs], [p[0] for p in pairs], s=14, alpha=0.7, clip_on=False)
    first.axline((0, 0), slope=1, color="black", linewidth=1)
    for percent in agreement.detection:
        for line in (first.axhline, first.axvline):
            line(percent, color="grey", linewidth=1, linestyle=":")
    first.set(xlim=(0, 100), ylim=(0, 100), xlabel="reference (%)", ylabel="predicted (%)")
    first.set_title("Stenosis (NASCET)", fontsize=10)
    for (name, counts), axes in zip(agreement.measurements.items(), panels, strict=True):
        values = [pair[:2] for pair in paired(agreement.sides, name)]
        heading = f"{name}\n{counts.pairs} sides, {counts.withheld} withheld"
        _bland_altman(axes, values, heading, shown_fields()[name].unit, "reference")
    figure.savefig(path, dpi=120)


def _panels(count: int, title: str) -> tuple[Figure, list[Axes]]:
    columns = 3 if count in (5, 6, 9) else min(count, 4)
    rows = ceil(count / columns)
    figure = Figure(figsize=(max(4 * columns, 6), 3.2 * rows + 0.4), layout="constrained")
    if title:
        figure.suptitle(title)
    return figure, [figure.add_subplot(rows, columns, n) for n in range(1, count + 1)]


def _bland_altman(
    axes: Axes, pairs: Sequence[tuple[float, float]], title: str, unit: str, reference: str
) -> None:
    values = np.reshape(pairs, (-1, 2))
    errors = values[:, 0] - values[:, 1]
    axes.scatter(values.mean(1), errors, s=14, alpha=0.7)
    if len(errors):
        axes.axhline(errors.mean(), color="black", linewidth=1)
        title += f"\nbias {errors.mean():.3g} {unit}"
    if len(errors) > 1:
        low, high = (errors.mean() + sign * LIMIT_SD * errors.std(ddof=1) for sign in (-1, 1))
        for limit in (low, high):
            axes.axhline(limit, color="grey", linewidth=1, linestyle="--")
        title += f", 95% limits {low:.3g} to {high:.3g}"
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set(xlabel=f"mean of both ({unit})", ylabel=f"predicted − {reference} ({unit})")
