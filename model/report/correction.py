"""What a reader may overrule, and what a report says of a correction. Needs only pydantic."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from model.report.carotid.schema import Position

MAX_READER_CHARACTERS = 64  # what DICOM allows a name

Reader = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, max_length=MAX_READER_CHARACTERS, pattern=r"^[^\x00-\x1f\x7f]*$"
    ),
]


class SideOverrides(BaseModel):
    """A section is given by a point in the vessel, or by its distance on the profile."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    side: Literal["left", "right"] | None = Field(None, description="The side that it is on.")
    ica_position_lps_mm: Position | None = Field(None, description="A point in the ICA.")
    min_lumen_position_lps_mm: Position | None = None
    min_lumen_distance_mm: float | None = None
    reference_position_lps_mm: Position | None = None
    reference_distance_mm: float | None = None
    occluded: bool = False

    @model_validator(mode="after")
    def _agree(self) -> Self:
        for name in ("min_lumen", "reference"):
            ways = (f"{name}_position_lps_mm", f"{name}_distance_mm")
            if all(getattr(self, way) is not None for way in ways):
                raise ValueError(f"give {' or '.join(ways)}, not both")
        if self.occluded and (self.minimum is not None or self.reference is not None):
            raise ValueError("an occluded carotid has no minimum or reference")
        return self

    @property
    def minimum(self) -> Position | float | None:
        return self.min_lumen_position_lps_mm or self.min_lumen_distance_mm

    @property
    def reference(self) -> Position | float | None:
        return self.reference_position_lps_mm or self.reference_distance_mm

    @property
    def names(self) -> list[str]:
        """What the reader has set."""
        given = {
            "side": self.side,
            "ICA": self.ica_position_lps_mm,
            "minimum": self.minimum,
            "reference": self.reference,
            "occlusion": self.occluded or None,
        }
        return [name for name, value in given.items() if value is not None]


# By the name that the automatic report gives the carotid.
Overrides = Annotated[
    dict[Literal["left", "right", "unknown_side"], SideOverrides],
    AfterValidator(lambda sides: {name: own for name, own in sides.items() if own.names}),
]


class Correction(BaseModel):
    model_config = ConfigDict(frozen=True)

    revision: int = Field(description="From 1; the model's own result is revision 0.")
    reader: str | None = None
    time: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    mask_edited: bool = False
    overrides: Overrides = {}
