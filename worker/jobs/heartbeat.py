"""A running attempt's file: its age shows life, its text progress, and its existence ownership.

Whatever takes a job from its attempt (cancel, erase, the sweep) removes the file, and the attempt
learns so at its next report. It is rewritten in place at a fixed width, which needs no free space.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Beat:
    stage: str
    progress: float

    def encode(self) -> bytes:
        return f"{self.progress:6.4f} {self.stage:24.24}".encode()


def write_beat(path: Path, beat: Beat) -> None:
    """Raises FileNotFoundError when the attempt no longer owns its job."""
    with path.open("r+b") as file:
        file.write(beat.encode())


def read_beat(path: Path) -> Beat | None:
    try:
        progress, stage = path.read_text().split(maxsplit=1)
    except (FileNotFoundError, ValueError):  # the attempt has just ended, or the power was cut
        return None
    return Beat(stage.strip(), float(progress))
