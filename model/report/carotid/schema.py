"""The `carotid` part of report.json. Positions are LPS millimetres; left is the patient's."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict

Position = tuple[float, float, float]
Grade = Literal["mild", "moderate", "severe"]

# Raise it when the same mask would give other values, so that a cohort's rerun measures again.
DEFINITIONS = 2

LOW_ATTENUATION_BELOW_HU = 60
CALCIFIED_ABOVE_HU = 130
NEAR_BIFURCATION_MM = 20


@dataclass(frozen=True)
class Shown:
    """How a field of `Side` appears in the tables of the page and of the printed report."""

    group: Literal["Key values", "Stenosis", "Plaque", "Vessel"]
    title: str
    unit: str
    digits: int


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Profile(_Part):
    """Sections normal to the centreline, from the common carotid up the internal one.

    The lists have one length. Diameter and area are null where a section is not the vessel's
    alone: at a branch, where it touches another vessel, or at the mask's ends.
    """

    distance_mm: list[float] = []  # from the bifurcation, or without one from the lower end
    diameter_mm: list[float | None] = []  # of the circle with the same area
    area_mm2: list[float | None] = []
    position_lps_mm: list[Position] = []


class Plaque(_Part):
    """One connected plaque."""

    volume_ml: float
    length_mm: float
    max_thickness_mm: float | None  # null where no section of the centreline crosses it
    calcified_volume_ml: float | None
    low_attenuation_volume_ml: float | None
    position_lps_mm: Position


class Side(_Part):
    """One carotid. Every null value has a sentence under its name in `null_reasons`."""

    lumen_volume_ml: float
    plaque_volume_ml: float
    lumen_volume_near_bifurcation_ml: float | None = None
    plaque_volume_near_bifurcation_ml: float | None = None
    calcified_volume_ml: float | None = None
    low_attenuation_volume_ml: float | None = None
    max_plaque_thickness_mm: float | None = None
    min_lumen_diameter_mm: Annotated[
        float | None, Shown("Key values", "Minimum lumen diameter", "mm", 1)
    ] = None
    min_lumen_area_mm2: float | None = None
    min_lumen_distance_mm: float | None = None  # on the profile's axis
    min_lumen_position_lps_mm: Position | None = None
    reference_diameter_mm: float | None = None  # the distal internal carotid
    reference_distance_mm: float | None = None
    stenosis_nascet_percent: int | None = None
    stenosis_grade: Grade | None = None
    possible_near_occlusion: bool = False
    bifurcation_lps_mm: Position | None = None
    null_reasons: dict[str, str] = {}
    plaques: list[Plaque] = []  # largest first
    profile: Profile = Profile()


class CarotidReport(_Part):
    """A null side has a sentence under "left" or "right" in `null_reasons`."""

    definitions: int = 1  # their version; the reports of version 1 did not name it
    left: Side | None = None
    right: Side | None = None
    unknown_side: Side | None = None  # a lone carotid whose side cannot be told
    null_reasons: dict[str, str] = {}
    # In neither carotid: the arch, subclavian and vertebral arteries, stray islands.
    other_lumen_volume_ml: float = 0
    other_plaque_volume_ml: float = 0
    near_bifurcation_mm: float = NEAR_BIFURCATION_MM
    low_attenuation_below_hu: float = LOW_ATTENUATION_BELOW_HU
    calcified_above_hu: float = CALCIFIED_ABOVE_HU
    warnings: list[str] = []

    @property
    def sides(self) -> dict[str, Side]:
        """The carotids that were found, with the patient's right first as in the pictures."""
        every = {"right": self.right, "left": self.left, "unknown_side": self.unknown_side}
        return {name: side for name, side in every.items() if side}


def shown_fields() -> dict[str, Shown]:
    return {
        name: shown
        for name, field in Side.model_fields.items()
        for shown in field.metadata
        if isinstance(shown, Shown)
    }
