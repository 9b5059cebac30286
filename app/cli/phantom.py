"""The `phantom` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from model.errors import Refused


def phantom(
    seed: Annotated[int, Option(min=0, help="The same seed gives the same phantom.")],
    out: Annotated[Path, Option(help="The folder to write.")],
    count: Annotated[
        int | None, Option(min=1, help="Write this many, as a dataset that trains as it is.")
    ] = None,
    wide: Annotated[bool, Option("--wide", help="Show all from the arch to the skull.")] = False,
    crop: Annotated[bool, Option("--crop", help="Show a small block, for training.")] = False,
    locator: Annotated[
        bool, Option("--locator", help="Use coarse voxels, and label the other vessels too.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace phantoms in --out.")] = False,
) -> None:
    """Write a synthetic neck CTA with labels and true values."""
    from model.console import bar
    from model.phantom.dataset import write_phantoms

    if wide and crop:
        raise Refused("Give either --wide or --crop, not both.")
    with bar("Drawing") as shown:
        scans = write_phantoms(
            out,
            seed,
            count,
            view="wide" if wide else "crop" if crop else "bifurcations",
            for_locator=locator,
            overwrite=overwrite,
            progress=shown.count,
        )
    print(*scans, sep="\n")
