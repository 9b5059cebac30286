"""Commands that print JSON about one scan: `inspect` and `measure`."""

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
    mask: Annotated[Path, Argument(help="A label map or .seg.nrrd, on any grid.")],
    scan: Annotated[list[Path], Option(help="The mask's scan; repeat it for several files.")],
    model: Annotated[str, Option(metavar="NAME_OR_DIR", help="The model that names its labels.")],
    series: Series = None,
    models_dir: ModelsDir = None,
) -> None:
    """Print as JSON the report for an existing or corrected mask."""
    from model.folder import find_model
    from model.model_input import load_scan
    from model.report.measure import measure as measure_mask
    from model.scans.labels import read_labels
    from model.suitability import check_values

    folder = find_model(model, models_dir)
    read = load_scan(scan, folder.card, series)
    check_values(read, folder.card)
    labels = read_labels(mask, read.volume, folder.card.labels)
    print(measure_mask(labels, read, folder).model_dump_json(indent=2))
