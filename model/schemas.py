"""Saying why a JSON file cannot be read, or does not fit its pydantic schema."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from model.errors import Refused


@contextmanager
def refusing_invalid(what: object, remedy: str = "") -> Iterator[None]:
    """Whatever else is wrong with a file of a later `format` is only to be expected."""
    try:
        yield
    except ValidationError as error:
        problems = error.errors()
        if any(problem["loc"][-1:] == ("format",) for problem in problems):
            raise Refused(f"{what} needs a newer release of bisegmamba.") from error
        where = ".".join(map(str, problems[0]["loc"])) or "its contents"
        cause = "; ".join(filter(None, (problems[0]["msg"], remedy)))
        raise Refused(f"{what} is not valid in {where}: {cause}.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise Refused(f"{path} cannot be read as JSON: {error}.") from error
