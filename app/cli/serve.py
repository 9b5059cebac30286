"""`bisegmamba serve` and `bisegmamba worker`."""

import os
import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import ModelsDir
from model.errors import Refused

DataDir = Annotated[Path | None, typer.Option(help="Where jobs are kept.", show_default="./data")]
Device = Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.", show_default="auto")]


def serve(
    demo: Annotated[
        bool, typer.Option("--demo", help="Default to carotid-demo, with a sample to try.")
    ] = False,
    host: Annotated[
        str | None,
        typer.Option(help="Any but loopback needs BISEGMAMBA_API_KEY.", show_default="127.0.0.1"),
    ] = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
    data_dir: DataDir = None,
    models_dir: ModelsDir = None,
    device: Device = None,
) -> None:
    """Serve the HTTP API and the page.

    Jobs run in a worker of its own or, with BISEGMAMBA_BROKER_URL set, in Celery workers.
    """
    from app.api.server import run
    from app.api.settings import GatewaySettings
    from model.folder import BUNDLED_DEFAULT

    settings = GatewaySettings.from_flags(
        demo=demo or None,
        host=host,
        port=port,
        data_dir=data_dir,
        models_dir=models_dir,
        device=device,
    )
    if settings.demo:
        settings = settings.model_copy(update={"default_model": BUNDLED_DEFAULT})
    _become_a_service()
    run(settings)


def worker(data_dir: DataDir = None, models_dir: ModelsDir = None, device: Device = None) -> None:
    """Run a Celery worker for the Redis server at BISEGMAMBA_BROKER_URL."""
    from worker.settings import WorkerSettings
    from worker.supervisor import Supervisor

    settings = WorkerSettings.from_flags(data_dir=data_dir, models_dir=models_dir, device=device)
    if not settings.broker_url:
        raise Refused(
            "Set BISEGMAMBA_BROKER_URL, such as redis://127.0.0.1:6379/0; without it,"
            " `bisegmamba serve` needs no separate worker."
        )
    _become_a_service()
    with closing(Supervisor(settings)):
        signal.pause()


def _become_a_service() -> None:
    from worker.logs import configure_logging

    configure_logging()
    # Child processes inherit both.
    os.umask(0o077)  # stored scans are this user's alone
    os.environ["PYTHONSAFEPATH"] = "1"  # a `model.py` where the user stands must not shadow ours
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
