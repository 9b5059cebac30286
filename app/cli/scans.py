"""Commands that read scans and predict nothing: `inspect` and `measure`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.options import ModelsDir, Series
from model.errors import Refused


def inspect(
    scan: Annotated[
        list[Path], Argument(help="One scan: a file, folder or archive, or its files.")
    ],
    save: Annotated[
        Path | None, Option(metavar="OUT.nii.gz", help="Save the volume as it was read.")
    ] = None,
    series: Series = None,
    model: Annotated[
        str | None, Option(metavar="NAME_OR_DIR", help="Read the channels that this model takes.")
    ] = None,
    models_dir: ModelsDir = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the --save file.")] = False,
) -> None:
    """Print as JSON how a scan is read."""
    from model.scans.read import read_scan
    from model.scans.write import write_nifti

    if save and not save.name.lower().endswith((".nii", ".nii.gz")):
        raise Refused(f"--save writes NIfTI, so {save} must end in .nii.gz or .nii.")
    if save and save.exists() and not overwrite:
        raise Refused(f"{save} already exists; pass --overwrite to replace it.")
    if model:
        from model.folder import find_model
        from model.model_input import load_scan

        read = load_scan(scan, find_model(model, models_dir).card, series)
    else:
        read = read_scan(scan, series=series)
    if save:
        save.parent.mkdir(parents=True, exist_ok=True)
        write_nifti(read.volume, save, like=read)
    print(json.dumps(read.describe(), indent=2))


def measure(
    mask: Annotated[
        list[Path],
        Argument(
            help="A label map or segmentation, or a file for each structure, or their folder."
        ),
    ],
    scan: Annotated[list[Path], Option(help="The mask's scan; repeat it for several files.")],
    model: Annotated[str, Option(metavar="NAME_OR_DIR", help="The model that names its labels.")],
    labels: Annotated[
        str | None, Option(help="The mask's own numbering, as in training: '1=plaque,2=vessel'.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="Measure a folder of masks for a cohort of scans, and write the tables here."),
    ] = None,
    series: Series = None,
    models_dir: ModelsDir = None,
) -> None:
    """Print as JSON the report for an existing mask or, with --out, tabulate a cohort's masks."""
    from app.cohort.measuring import measure_drawn
    from model.cases.names import structure_names
    from model.folder import find_model

    folder = find_model(model, models_dir)
    if out:
        from app.cli.watch import measure_and_show

        if len(mask) > 1 or not mask[0].is_dir():
            raise Refused("With --out, give one folder that holds the masks of all the scans.")
        measure_and_show(mask[0], scan, series, folder, labels, out)
        return
    structures = dict(zip(structure_names(mask), mask, strict=True))
    if len(structures) < len(mask):
        raise Refused("Several masks must each be named after their structure.")
    report = measure_drawn(structures if len(mask) > 1 else mask[0], scan, series, folder, labels)
    print(report.model_dump_json(indent=2))
