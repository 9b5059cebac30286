"""Progress bars. They go to stderr, and only to a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


def bars() -> Progress:
    """A task's description is shown as it is, never as markup. `note` follows its bar."""
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=Console().is_terminal,
        speed_estimate_period=3600,  # one scan can take minutes
    )


@contextmanager
def counting(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields the function to call with how many items are done, and of how many."""
    with bars() as progress:
        task = progress.add_task(description, total=None, note="")
        yield lambda done, total: progress.update(
            task, completed=done, total=total, note=f"{done} of {total}"
        )
