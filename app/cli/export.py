"""The `export` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli.options import ApiKey


def export(
    out: Annotated[Path, Option(help="The new dataset's folder.")],
    server: Annotated[
        str, Option(metavar="URL", help="The running service.")
    ] = "http://127.0.0.1:8000",
    model: Annotated[str | None, Option(metavar="NAME", help="Only this model's jobs.")] = None,
    api_key: ApiKey = None,
) -> None:
    """Save a service's accepted jobs as a dataset to train on."""
    from app.cohort.accepted import export_accepted
    from app.cohort.client import Client
    from app.cohort.faults import printable
    from model.console import bar

    with bar("Exporting") as shown:
        cases = export_accepted(Client(server, api_key), out, model, shown.count)
    print(printable(f"{cases} accepted job(s) are in {out}"))
