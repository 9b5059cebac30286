"""`model.json`: everything about a model but its weights. Needs no torch."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from model.inference.recipe import Recipe
from model.network.config import NetworkConfig, Preset


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Channel(_Part):
    name: str  # what a file name may call it: "ct", "t2w"
    modality: str  # DICOM's code ("CT", "MR"), or "unknown"


class TrainingData(_Part):
    """What the model learnt from, so that a scan unlike it can be told."""

    description: str = ""
    credit: str = ""
    cases: int | None = None
    # The smallest and largest voxel side over the cases, in the network's axis order.
    spacing_range_mm: tuple[tuple[float, float, float], tuple[float, float, float]] | None = None


class Validation(_Part):
    """Whole-volume scores on cases held out from training."""

    cases: int
    dice: dict[str, float | None]  # by label or region name


class ModelCard(_Part):
    format: Literal[1] = 1
    description: str = ""
    preset: Preset
    network: NetworkConfig
    recipe: Recipe
    channels: tuple[Channel, ...]
    # Mask value to name, without background. Class i of the network is the i-th lowest value.
    labels: dict[int, str]
    regions: dict[str, tuple[int, ...]] = {}  # unions of labels, reported beside them
    training_data: TrainingData = TrainingData()
    validation: Validation | None = None
    licence: str = ""
    synthetic: bool = False

    @property
    def is_carotid(self) -> bool:
        return self.labels == {1: "vessel", 2: "plaque"}
