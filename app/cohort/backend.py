"""What the cohort driver needs of whatever segments."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from model.cases.case import Case
from model.scans.scan import Scan

Progress = Callable[[str, float], None]  # stage and overall fraction; it may raise to cancel


@dataclass(frozen=True)
class Model:
    name: str
    sha256: str
    channels: tuple[str, ...]
    synthetic: bool


class Backend(Protocol):
    model: Model
    cases_at_once: int

    def segment(self, case: Case, folder: Path, progress: Progress) -> Scan | None:
        """Saves the result in the new `folder`. Returns the scan if it was read here."""
