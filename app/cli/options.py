"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ModelsDir = Annotated[
    Path | None,
    Option(envvar="BISEGMAMBA_MODELS_DIR", help="Where installed models are; else ./models."),
]
Series = Annotated[
    str | None,
    Option(help="Which DICOM series: its number, its UID or a part of its description."),
]
ApiKey = Annotated[str | None, Option(envvar="BISEGMAMBA_API_KEY", help="The service's key.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
