"""One timed comparison, and the table they are printed in."""

import statistics
import timeit
from collections.abc import Callable
from dataclasses import dataclass

HEADER = "| work | ours | baseline | ratio | note |\n| --- | --- | --- | --- | --- |"


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    baseline: float | None = None
    baseline_name: str = ""
    unit: str = "s"
    note: str = ""

    def __str__(self) -> str:
        versus = ratio = ""
        if self.baseline is not None:
            versus = f"{self._amount(self.baseline)} ({self.baseline_name})"
            ratio = f"{self.baseline / self.ours:.1f}x"
        return f"| {self.work} | {self._amount(self.ours)} | {versus} | {ratio} | {self.note} |"

    def _amount(self, value: float) -> str:
        return f"{float(f'{value:.3g}'):g} {self.unit}"


def timed(work: Callable[[], object], repeats: int = 3) -> float:
    """The median wall time of `work`, in seconds."""
    return statistics.median(timeit.repeat(work, number=1, repeat=repeats))
