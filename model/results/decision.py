"""What a reader says of a result, over HTTP or in a result folder's file. Needs only pydantic."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from model.report.correction import Overrides, Reader

MAX_NOTE_CHARACTERS = 2000

ReviewStatus = Literal["open", "accepted", "rejected"]
Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NOTE_CHARACTERS)]


class Decision(BaseModel):
    """A misspelt field is refused, since a decision that went unheard would give a wrong table."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    status: ReviewStatus | None = None
    reader: Reader | None = Field(None, examples=["A. Reader"])
    note: Note | None = Field(None, description="An empty one removes the note.")
    overrides: Overrides | None = Field(
        None,
        description="They replace all earlier ones, so `{}` removes those.",
        examples=[{"left": {"reference_distance_mm": 42}}],
    )
