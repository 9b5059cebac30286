"""The `phantom` command."""

from pathlib import Path
from typing import Annotated

from typer import Option


def phantom(
    seed: Annotated[int, Option(min=0, help="The same seed gives the same phantom.")],
    out: Annotated[Path, Option(help="The folder to write.")],
    count: Annotated[
        int | None, Option(min=1, help="Write this many, as a dataset that trains as it is.")
    ] = None,
    wide: Annotated[bool, Option("--wide", help="Show the whole neck, and air around it.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace phantoms in --out.")] = False,
) -> None:
    """Write a synthetic neck CTA with labels and true values."""
    from app.cli.progress import counting
    from model.train.phantom.dataset import write_phantoms

    with counting("Drawing") as progress:
        scans = write_phantoms(out, seed, count, wide=wide, overwrite=overwrite, progress=progress)
    print(*scans, sep="\n")
