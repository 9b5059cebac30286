"""The `evaluate` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.options import AsJson, ModelsDir
from model.train.evaluate.conventions import SURFACE_TOLERANCE_MM, Convention


def evaluate(
    predicted_dir: Annotated[Path, Argument(help="Masks, or the --out of `segment`.")],
    true_dir: Annotated[
        Path | None, Argument(help="The true masks, under the same case names.")
    ] = None,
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
    tolerance: Annotated[
        float, Option(metavar="MM", min=0, max=1000, help="The tolerance of surface Dice.")
    ] = SURFACE_TOLERANCE_MM,
    patients: Annotated[
        Path | None, Option(metavar="FILE.csv", help="A table with each case's patient.")
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="DIR", help="Compare with another model's masks, in pairs.")
    ] = None,
    reader: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Compare carotids with a reader's values.")
    ] = None,
    measurements: Annotated[
        bool, Option(help="Measure true carotid masks, and compare each side's values.")
    ] = True,
    out: Annotated[Path | None, Option(help="Write tables, JSON and plots here.")] = None,
    as_json: AsJson = False,
    models_dir: ModelsDir = None,
) -> None:
    """Score masks against true ones.

    Gives Dice, surface Dice, HD95 and volume error for each case and label, with 95 % intervals.
    """
    from model.cases.lists import read_list
    from model.console import bar
    from model.folder import find_model
    from model.train.evaluate.output import check_folder, save_evaluation
    from model.train.evaluate.study import evaluate_study
    from model.train.evaluate.text import format_summary

    if out:
        check_folder(out)
    card = find_model(model, models_dir).card if model else None
    ids = [case.id for case in read_list(cases, None, several_channels=True)] if cases else None
    with bar("Evaluating") as shown:
        evaluation = evaluate_study(
            predicted_dir,
            true_dir,
            against=against,
            reader=reader,
            measurements=measurements,
            tolerance_mm=tolerance,
            patients=patients,
            patient_lists=[cases] if cases else [],
            cases=ids,
            card=card,
            true_names=labels,
            convention=convention,
            progress=shown.count,
        )
    if out:
        save_evaluation(evaluation, out)
    print(evaluation.model_dump_json(indent=2) if as_json else format_summary(evaluation))
