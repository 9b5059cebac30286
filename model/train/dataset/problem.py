"""What is wrong with a dataset, file by file."""

from dataclasses import dataclass
from pathlib import Path

from model.console import say
from model.errors import Refused


@dataclass(frozen=True, order=True)
class Problem:
    """Anything that is `fatal` stops the run; the rest is worth a look."""

    path: Path
    text: str
    fatal: bool = True


def report(root: Path, problems: list[Problem]) -> None:
    """Says all of them before it refuses the dataset."""
    for problem in sorted(problems):
        path = problem.path.relative_to(root) if problem.path.is_relative_to(root) else problem.path
        say(f"{'Error' if problem.fatal else 'Warning'}: {path}: {problem.text}")
    if fatal := sum(problem.fatal for problem in problems):
        raise Refused(f"The dataset has {fatal} error(s), listed above, so nothing was trained.")
