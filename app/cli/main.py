"""The `bisegmamba` command."""

import io
import sys
from typing import Annotated

import typer

from app.cli.evaluate import evaluate
from app.cli.export import export
from app.cli.models import import_checkpoint, models
from app.cli.phantom import phantom
from app.cli.scans import inspect, measure
from app.cli.segment import segment
from app.cli.serve import serve, worker
from app.cli.train import PASS_FLAGS_ON, train
from app.cohort.faults import describe_os_error, printable
from model import __version__
from model.errors import Refused

cli = typer.Typer(
    help="Segment 3D scans with BiSegMamba, and measure carotid vessels and plaque."
    " For research use only.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts in half the time
    pretty_exceptions_enable=False,
)
for command in (segment, inspect, measure, serve, worker, models, evaluate, export, phantom):
    cli.command()(command)
cli.command("import")(import_checkpoint)
cli.command(context_settings=PASS_FLAGS_ON, add_help_option=False)(train)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bisegmamba {__version__}")
        raise typer.Exit


@cli.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """What cannot be used ends the program with status 2 and one sentence."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an accent must not end a cohort
    try:
        cli(arguments, prog_name="bisegmamba")
    except (Refused, OSError) as error:
        sentence = describe_os_error(error) if isinstance(error, OSError) else str(error)
        print(printable(sentence), file=sys.stderr)
        sys.exit(2)
