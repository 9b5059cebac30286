"""Commands about model folders: `models` and `import`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.options import AsJson, ModelsDir
from model.network.config import Preset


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
        print(folder.name + (" (synthetic training scans only)" if card.synthetic else ""))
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
