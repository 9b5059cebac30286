"""How a run went, epoch by epoch: `metrics.csv` and `curves.png`."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from model.atomic import replacing
from model.tables import to_csv

Row = dict[str, float]


def write_metrics(rows: Sequence[Row], folder: Path) -> None:
    rounded = (
        {name: x if isinstance(x, int) else float(f"{x:.6g}") for name, x in row.items()}
        for row in rows
    )
    with replacing(folder / "metrics.csv") as draft:
        draft.write_bytes(to_csv(rounded))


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
