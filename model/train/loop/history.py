"""How a run went, epoch by epoch: `metrics.csv` and `curves.png`."""

import csv
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from model.atomic import replacing

Row = dict[str, float]


def write_metrics(rows: Sequence[Row], folder: Path) -> None:
    with (
        replacing(folder / "metrics.csv") as draft,
        draft.open("w", newline="", encoding="utf-8") as file,
    ):
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows({name: f"{value:.6g}" for name, value in row.items()} for row in rows)


def draw_curves(rows: Sequence[Row], folder: Path) -> None:
    figure = Figure(figsize=(11, 4), layout="constrained")
    loss, dice = figure.subplots(1, 2)
    epochs = [row["epoch"] for row in rows]
    for axes, word, title in ((loss, "loss", "Loss"), (dice, "dice", "Dice on validation patches")):
        for column in rows[0]:
            if column.startswith(f"{word}_"):
                name = column.removeprefix(f"{word}_").replace("$", r"\$")
                axes.plot(epochs, [row[column] for row in rows], ".-", label=name)
        axes.set(title=title, xlabel="epoch")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    with replacing(folder / "curves.png") as draft:
        figure.savefig(draft, format="png")
