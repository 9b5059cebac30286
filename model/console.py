"""What a command shows while it works, on stderr. Of several processes, only the first speaks."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

LINE_SECONDS = 30  # a log file gets a line this often, where a terminal has a bar


def _quiet() -> bool:
    return os.environ.get("RANK", "0") != "0"


def say(text: str) -> None:
    if not _quiet():
        print(text, file=sys.stderr, flush=True)


def bars(*, time_left: bool = True) -> Progress:
    """Drawn only on a terminal. A task's `note` follows its bar, and no text is read as markup."""
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        *[TimeRemainingColumn()] * time_left,
        console=console,
        transient=True,
        disable=_quiet() or not console.is_terminal,
        redirect_stdout=Console().is_terminal,
        refresh_per_second=4,
        speed_estimate_period=3600,  # one scan can take minutes
    )


@dataclass
class Bar:
    progress: Progress
    task: TaskID
    said_at: float

    def advance(self) -> None:
        self.progress.advance(self.task)

    def through(self, names: Iterable[str]) -> Iterator[str]:
        for name in names:
            yield name
            self.advance()

    def count(self, done: int, total: int) -> None:
        self.progress.update(self.task, completed=done, total=total, note=f"{done} of {total}")

    def show(self, completed: float, note: str) -> None:
        self.progress.update(self.task, completed=completed, note=note)
        if self.progress.disable and time.monotonic() - self.said_at > LINE_SECONDS:
            task = self.progress.tasks[self.task]
            say(f"{task.description} {task.percentage:.0f}% {note}")
            self.said_at = time.monotonic()


@contextmanager
def bar(title: str, total: float | None = None, *, time_left: bool = True) -> Iterator[Bar]:
    with bars(time_left=time_left) as progress:
        yield Bar(progress, progress.add_task(title, total=total, note=""), time.monotonic())
