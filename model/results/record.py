"""`case.json`, by which a result folder of `segment` remembers its scan and its masks."""

import json
import os
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from model.atomic import replacing
from model.cases.case import Case
from model.errors import Refused
from model.schemas import refusing_invalid

RECORD_FILE = "case.json"


class Stored(BaseModel):
    """It goes through `json`, which unlike pydantic keeps a file name that is not valid Unicode."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1

    @classmethod
    def load(cls, file: Path, remedy: str) -> Self:
        try:
            with refusing_invalid(file, remedy):
                return cls.model_validate(json.loads(file.read_bytes()))
        except ValueError as error:
            raise Refused(f"{file} is damaged; {remedy}.") from error

    def write(self, file: Path) -> None:
        with replacing(file) as draft:
            draft.write_text(json.dumps(self.model_dump(), indent=2, default=str))

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Record(Stored):
    """Which scan a result folder belongs to, and what its masks were when written."""

    case: Case
    stamp: str  # of the scan's file sizes and times, which spares reading it on a rerun
    digest: str  # of its content
    images_digest: str | None = None  # of its DICOM images alone
    written: dict[str, str] = {}  # mask file to SHA-256
    edit: str | None = None  # SHA-256 of the edited mask that report.json describes
    first_file: Path | None = None  # of the scan, which tells it from a copy
    revisions: int = 0  # how many corrections it has had

    def save(self, folder: Path) -> None:
        self.write(folder / RECORD_FILE)


def holds_results(folder: Path) -> bool:
    return os.path.exists(folder / RECORD_FILE)  # noqa: PTH110 (it never raises)


def load_records(out: Path) -> dict[Path, Record]:
    """By result folder."""
    remedy = "move its folder away to segment that scan again"
    files = sorted(out.glob(f"[!.]*/{RECORD_FILE}"))
    return {file.parent: Record.load(file, remedy) for file in files}
