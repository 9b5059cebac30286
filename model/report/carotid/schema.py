"""The `carotid` part of report.json. Positions are LPS millimetres; left is the patient's."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict

Position = tuple[float, float, float]
Calipers = tuple[Position, Position]
Grade = Literal["none", "mild", "moderate", "severe", "occluded"]  # only a reader says the last
Segment = Literal["cca", "ica", "eca"]  # the bulb is part of the ICA

# Raise it when the same mask would give other values, so that a cohort's rerun measures again.
DEFINITIONS = 2

# The usual classes of plaque on CT (PMC2719076); docs/measurements.md lists the sources.
LOW_ATTENUATION_BELOW_HU = 60
CALCIFIED_ABOVE_HU = 130
NEAR_BIFURCATION_MM = 20  # ours: it holds the bulb, and most scans hold it
_NEAR = f"within {NEAR_BIFURCATION_MM} mm of the bifurcation"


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
    diameter_mm: list[float | None] = []  # the narrowest; under definitions 1, area-equivalent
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
    segment: Segment | None = None  # where most of it lies; null if the ICA is not known


class Side(_Part):
    """One carotid. Every null value has a sentence under its name in `null_reasons`.

    Only a value that the report's definitions did not have yet is null without one.
    """

    stenosis_nascet_percent: Annotated[
        int | None, Shown("Key values", "Stenosis (NASCET)", "%", 0)
    ] = None
    stenosis_grade: Grade | None = None
    possible_near_occlusion: bool | None = None
    min_lumen_diameter_mm: Annotated[
        float | None, Shown("Key values", "Minimum lumen diameter", "mm", 1)
    ] = None
    reference_diameter_mm: Annotated[
        float | None, Shown("Key values", "Distal ICA diameter", "mm", 1)
    ] = None
    max_plaque_thickness_mm: Annotated[
        float | None, Shown("Key values", "Maximum plaque thickness", "mm", 1)
    ] = None

    stenosis_ecst_percent: Annotated[int | None, Shown("Stenosis", "Stenosis (ECST)", "%", 0)] = (
        None
    )
    stenosis_area_percent: Annotated[int | None, Shown("Stenosis", "Stenosis by area", "%", 0)] = (
        None
    )
    min_lumen_area_mm2: Annotated[
        float | None, Shown("Stenosis", "Lumen area at the minimum", "mm²", 1)
    ] = None
    min_lumen_equivalent_diameter_mm: Annotated[
        float | None, Shown("Stenosis", "Area-equivalent diameter", "mm", 1)
    ] = None
    min_lumen_distance_mm: Annotated[
        float | None, Shown("Stenosis", "Minimum's place on the profile", "mm", 1)
    ] = None
    lesion_length_mm: Annotated[float | None, Shown("Stenosis", "Lesion length", "mm", 0)] = None
    remodelling_index: Annotated[float | None, Shown("Stenosis", "Remodelling index", "", 2)] = None

    lumen_volume_ml: Annotated[float, Shown("Vessel", "Lumen volume", "mL", 2)]
    lumen_volume_near_bifurcation_ml: Annotated[
        float | None, Shown("Vessel", f"Lumen {_NEAR}", "mL", 2)
    ] = None
    bifurcation_angle_deg: Annotated[int | None, Shown("Vessel", "Bifurcation angle", "°", 0)] = (
        None
    )
    ica_tortuosity: Annotated[float | None, Shown("Vessel", "ICA tortuosity", "", 2)] = None
    perivascular_fat_hu: Annotated[int | None, Shown("Vessel", "Perivascular fat", "HU", 0)] = None

    plaque_volume_ml: Annotated[float | None, Shown("Plaque", "Volume", "mL", 3)] = None
    cca_plaque_volume_ml: Annotated[float | None, Shown("Plaque", "On the CCA", "mL", 3)] = None
    ica_plaque_volume_ml: Annotated[
        float | None, Shown("Plaque", "On the bulb and ICA", "mL", 3)
    ] = None
    eca_plaque_volume_ml: Annotated[float | None, Shown("Plaque", "On the ECA", "mL", 3)] = None
    plaque_volume_near_bifurcation_ml: Annotated[
        float | None, Shown("Plaque", f"Volume {_NEAR}", "mL", 3)
    ] = None
    calcified_volume_ml: Annotated[float | None, Shown("Plaque", "Calcified", "mL", 3)] = None
    low_attenuation_volume_ml: Annotated[
        float | None,
        Shown("Plaque", f"Low attenuation, under {LOW_ATTENUATION_BELOW_HU} HU", "mL", 3),
    ] = None
    max_calcium_arc_deg: Annotated[
        int | None, Shown("Plaque", "Largest arc of calcium", "°", 0)
    ] = None
    max_plaque_burden_percent: Annotated[
        int | None, Shown("Plaque", "Burden at the worst section", "%", 0)
    ] = None
    lesion_plaque_burden_percent: Annotated[
        int | None, Shown("Plaque", "Burden over the lesion", "%", 0)
    ] = None

    bifurcation_lps_mm: Position | None = None
    min_lumen_position_lps_mm: Position | None = None
    min_lumen_calipers_lps_mm: Calipers | None = None  # the ends of its diameter
    reference_area_mm2: float | None = None
    reference_distance_mm: float | None = None
    reference_position_lps_mm: Position | None = None
    reference_calipers_lps_mm: Calipers | None = None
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
