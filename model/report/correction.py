"""What a report says of the reader who corrected it. Needs only pydantic."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

MAX_READER_CHARACTERS = 64  # what DICOM allows a name

Reader = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, max_length=MAX_READER_CHARACTERS, pattern=r"^[^\x00-\x1f\x7f]*$"
    ),
]


class Correction(BaseModel):
    model_config = ConfigDict(frozen=True)

    revision: int = Field(description="From 1; the model's own result is revision 0.")
    reader: str | None = None
    time: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    mask_edited: bool

    @property
    def sentence(self) -> str:
        who = f" by {self.reader}" if self.reader else ""
        what = "The mask was edited." if self.mask_edited else "The mask is the model's."
        when = f"{self.time:%Y-%m-%d at %H:%M} UTC"
        return f"This is revision {self.revision}, corrected{who} on {when}. {what}"
