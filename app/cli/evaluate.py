"""The `evaluate` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.options import AsJson, ModelsDir
from model.train.evaluate.conventions import Convention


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
    from model.cases.lists import read_list
    from model.console import bar
    from model.folder import find_model
    from model.train.evaluate.folders import evaluate_folders
    from model.train.evaluate.output import check_folder, format_summary, save_evaluation

    if out:
        check_folder(out)
    card = find_model(model, models_dir).card if model else None
    ids = [case.id for case in read_list(cases, None, several_channels=True)] if cases else None
    with bar("Evaluating") as shown:
        evaluation = evaluate_folders(
            predicted_dir,
            true_dir,
            cases=ids,
            card=card,
            true_names=labels,
            convention=convention,
            progress=shown.count,
        )
    if out:
        save_evaluation(evaluation, out)
    print(evaluation.model_dump_json(indent=2) if as_json else format_summary(evaluation))
