"""`python -m model.train`: a labelled folder in, a model folder out."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from model.card import MAX_MEMBERS
from model.errors import Refused
from model.kernels import ScanBackend
from model.network.config import Direction, Fusion, LocalBlock, Preset, Size
from model.train.options import Mirror, Options
from model.train.run import OptimiserName, Precision

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def flag(panel: str, text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False, **limits)


RUN, DATA, RECIPE, ABLATION = "Run", "Dataset", "Recipe (planned unless given)", "Ablations"


@app.command()
def main(
    dataset: Annotated[Path, typer.Argument(help="A folder of scans and their masks.")],
    out: Annotated[Path | None, flag(RUN, "The model folder to write.")] = None,
    preset: Annotated[Preset | None, flag(RUN, "Follow the authors' recipe for a task.")] = None,
    size: Annotated[Size | None, flag(RUN, "Default: paper on a GPU, compact on a CPU.")] = None,
    epochs: Annotated[int | None, flag(RUN, "Default: 1000.", min=1)] = None,
    minutes: Annotated[float | None, flag(RUN, "Fit the run into this time.", min=0.01)] = None,
    resume: Annotated[bool, flag(RUN, "Carry on with the run in --out.", "--resume")] = False,
    overwrite: Annotated[bool, flag(RUN, "Replace what --out holds.", "--overwrite")] = False,
    start_from: Annotated[str | None, flag(RUN, "Fine-tune this model.", "--from")] = None,
    check: Annotated[bool, flag(RUN, "Only check the dataset and plan.", "--check")] = False,
    device: Annotated[str | None, flag(RUN, "cpu, cuda or cuda:N. Default: a GPU if any.")] = None,
    scan_backend: Annotated[
        ScanBackend,
        flag(RUN, "auto takes mamba-ssm if it is installed.", envvar="BISEGMAMBA_SCAN_BACKEND"),
    ] = "auto",
    seed: Annotated[int | None, flag(RUN, "For the split, weights and patches.", min=0)] = None,
    labels: Annotated[str | None, flag(DATA, "Names: 'lumen,wall' or '1=core,4=rim'.")] = None,
    channels: Annotated[str | None, flag(DATA, "Names in order: 't1,flair'.")] = None,
    series: Annotated[str | None, flag(DATA, "Which series of each DICOM study.")] = None,
    split: Annotated[Path | None, flag(DATA, "JSON or CSV with each case's part.")] = None,
    validation_share: Annotated[float | None, flag(DATA, "Default: 0.15.", min=0, max=0.9)] = None,
    test_share: Annotated[float | None, flag(DATA, "Default: 0.15.", min=0, max=0.9)] = None,
    folds: Annotated[
        int | None, flag(DATA, "Cross-validate into an ensemble.", min=2, max=MAX_MEMBERS)
    ] = None,
    window: Annotated[tuple[int, int, int] | None, flag(RECIPE, "Voxels: Z Y X.")] = None,
    spacing: Annotated[tuple[float, float, float] | None, flag(RECIPE, "In mm: Z Y X.")] = None,
    batch: Annotated[int | None, flag(RECIPE, "Patches a step, in each process.", min=1)] = None,
    steps_per_epoch: Annotated[int | None, flag(RECIPE, "Usually 250.", min=1)] = None,
    optimiser: Annotated[OptimiserName | None, flag(RECIPE, "muon if short, else sgd.")] = None,
    rate: Annotated[float | None, flag(RECIPE, "The highest learning rate.", min=1e-9)] = None,
    precision: Annotated[Precision | None, flag(RECIPE, "Default: mixed.")] = None,
    deep_supervision: Annotated[bool | None, flag(RECIPE, "Train two coarse outputs too.")] = None,
    border_weight: Annotated[
        float | None, flag(RECIPE, "Adds a loss where labels meet.", min=0)
    ] = None,
    augmentation: Annotated[float | None, flag(RECIPE, "0 is none, 1 the authors'.", min=0)] = None,
    rotation: Annotated[float | None, flag(RECIPE, "Degrees each way.")] = None,
    scale: Annotated[tuple[float, float] | None, flag(RECIPE, "Factors: LOW HIGH.")] = None,
    mirror: Annotated[Mirror | None, flag(RECIPE, "Sided labels never swap sides.")] = None,
    mixer: Annotated[LocalBlock | None, flag(ABLATION, "The blocks of stages 1 and 2.")] = None,
    direction: Annotated[Direction | None, flag(ABLATION, "Of the scans in stages 3, 4.")] = None,
    fusion: Annotated[Fusion | None, flag(ABLATION, "Of the three scan views.")] = None,
    stage4: Annotated[LocalBlock | None, flag(ABLATION, "The local blocks of stage 4.")] = None,
) -> None:
    """Train BiSegMamba on labelled scans, and write a model that is ready to serve."""
    flags = locals()
    try:
        options = Options(**{name: flags[name] for name in Options.__dataclass_fields__})
        from model.kernels.backend import use_scan_backend  # torch, which --help does not need
        from model.train import command

        use_scan_backend(scan_backend)
        if check:
            command.check(dataset, options, device)
        elif out:
            command.train(dataset, out, options, device, resume=resume, overwrite=overwrite)
        else:
            raise Refused("--out must name the model folder to write.")
    except (Refused, OSError) as refusal:
        print(refusal, file=sys.stderr)
        raise typer.Exit(2) from None


if __name__ == "__main__":
    app(prog_name="python -m model.train")
