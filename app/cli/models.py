"""Commands about models and their data: `models`, `import`, `evaluate` and `phantom`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.options import AsJson, ModelsDir
from model.network.config import Preset
from model.train.evaluate.conventions import Convention


def models(models_dir: ModelsDir = None, as_json: AsJson = False) -> None:
    """List the installed and bundled models."""
    from model.folder import list_models

    folders = list_models(models_dir)
    if as_json:
        cards = [
            {"name": folder.name, "path": str(folder.path), "sha256": folder.weights_sha256}
            | folder.card.model_dump(mode="json")
            for folder in folders
        ]
        print(json.dumps(cards, indent=2))
        return
    for folder in folders:
        card = folder.card
        scores = card.validation.dice if card.validation else {}
        lines = {
            "about": card.description,
            "input": ", ".join(f"{c.name} ({c.modality})" for c in card.channels),
            "labels": ", ".join(f"{value} {name}" for value, name in card.labels.items()),
            "Dice": ", ".join(f"{k} {dice:.3f}" for k, dice in scores.items() if dice is not None),
            "folder": str(folder.path),
        }
        print(folder.name + (" (synthetic: not for real scans)" if card.synthetic else ""))
        print("".join(f"  {key:<7} {text}\n" for key, text in lines.items() if text))


def import_checkpoint(
    checkpoint: Annotated[Path, Argument(help="A checkpoint from the authors' training code.")],
    preset: Annotated[Preset, Option(help="The task that it was trained for.")],
    out: Annotated[Path, Option(help="The model folder to write.")],
    plans: Annotated[Path | None, Option(help="The plans file of its training run.")] = None,
    spacing: Annotated[
        tuple[float, float, float] | None,
        Option(metavar="Z Y X", help="The training spacing in mm, where no plans give it."),
    ] = None,
    ct_statistics: Annotated[
        tuple[float, float, float, float] | None,
        Option(metavar="MEAN SD LOW HIGH", help="The CT normalisation, where no plans give it."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model in --out.")] = False,
) -> None:
    """Turn an authors' checkpoint into a model folder."""
    from model.importing import convert

    card = convert.import_checkpoint(
        checkpoint,
        preset,
        out,
        plans=plans,
        spacing_zyx_mm=spacing,
        ct_statistics=ct_statistics,
        overwrite=overwrite,
    )
    print(f"{card.description}\nThe model is in {out}")


def evaluate(
    predicted_dir: Annotated[Path, Argument(help="Masks, or the --out of `segment`.")],
    true_dir: Annotated[Path, Argument(help="The true masks, under the same case names.")],
    model: Annotated[
        str | None,
        Option(metavar="NAME_OR_DIR", help="Name labels and regions as this model does."),
    ] = None,
    labels: Annotated[
        str | None, Option(help="The true masks' names, as in training: '1=plaque,2=vessel'.")
    ] = None,
    cases: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Score only the ids of this cohort list.")
    ] = None,
    convention: Annotated[Convention, Option(help="How empty masks are scored.")] = "default",
    out: Annotated[Path | None, Option(help="Write tables, JSON and a plot here.")] = None,
    as_json: AsJson = False,
    models_dir: ModelsDir = None,
) -> None:
    """Score masks against true ones.

    Gives Dice, HD95 and volume error for each case and label.
    """
    from app.cli.progress import counting
    from app.cohort.listing import read_list
    from model.folder import find_model
    from model.train.evaluate.folders import evaluate_folders
    from model.train.evaluate.output import format_summary, save_evaluation

    card = find_model(model, models_dir).card if model else None
    ids = [case.id for case in read_list(cases, None, several_channels=True)] if cases else None
    with counting("Evaluating") as progress:
        evaluation = evaluate_folders(
            predicted_dir,
            true_dir,
            cases=ids,
            card=card,
            true_names=labels,
            convention=convention,
            progress=progress,
        )
    if out:
        save_evaluation(evaluation, out)
    print(evaluation.model_dump_json(indent=2) if as_json else format_summary(evaluation))


def phantom(
    seed: Annotated[int, Option(min=0, help="The same seed gives the same phantom.")],
    out: Annotated[Path, Option(help="The folder to write.")],
    count: Annotated[
        int | None, Option(min=1, help="Write this many, as a dataset that trains as it is.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace phantoms in --out.")] = False,
) -> None:
    """Write a synthetic neck CTA with labels and true values."""
    from app.cli.progress import counting
    from model.train.phantom.dataset import write_phantoms

    with counting("Drawing") as progress:
        scans = write_phantoms(out, seed, count, overwrite=overwrite, progress=progress)
    print(*scans, sep="\n")
