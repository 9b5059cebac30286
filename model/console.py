"""What the command shows while it works, on stderr. Only the first process speaks."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

LINE_SECONDS = 30  # a log file gets a line this often, where a terminal has a bar


def _quiet() -> bool:
    return os.environ.get("RANK", "0") != "0"


def say(text: str) -> None:
    if not _quiet():
        print(text, file=sys.stderr, flush=True)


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

    def show(self, completed: float, note: str) -> None:
        self.progress.update(self.task, completed=completed, note=note)
        if self.progress.disable and time.monotonic() - self.said_at > LINE_SECONDS:
            task = self.progress.tasks[self.task]
            say(f"{task.description} {task.percentage:.0f}% {note}")
            self.said_at = time.monotonic()


@contextmanager
def bar(title: str, total: float) -> Iterator[Bar]:
    console = Console(stderr=True)
    note = TextColumn("{task.fields[note]}", markup=False)
    columns = TextColumn(title), BarColumn(), TaskProgressColumn(), note
    hidden = _quiet() or not console.is_terminal
    with Progress(*columns, console=console, disable=hidden, refresh_per_second=2) as progress:
        yield Bar(progress, progress.add_task(title, total=total, note=""), time.monotonic())
