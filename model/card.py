"""`model.json`: everything about a model but its weights. Needs no torch."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from model import __version__
from model.inference.recipe import Recipe
from model.network.config import NetworkConfig, Preset

CAROTID_LABELS = {1: "vessel", 2: "plaque"}
MAX_MEMBERS = 20
APPROXIMATE_SPACING = (
    "This model was imported without its plans, so it runs at an approximate spacing and its masks"
    " may differ from the authors'; import it again with --plans or --spacing."
)

Millimetres = tuple[float, float, float]
Regions = dict[str, tuple[int, ...]]


def groups_of(labels: dict[int, str], regions: Regions) -> Regions:
    """Everything that gets a volume or a score, with its mask values: labels, then regions."""
    return {name: (value,) for value, name in sorted(labels.items())} | regions


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Channel(_Part):
    name: str  # what a file name may call it: "ct", "t2w"
    modality: str  # DICOM's code ("CT", "MR"), or "unknown"
    hounsfield: bool | None = None  # whether a CT's training scans were plain HU, if that is known


class NamedValues(_Part):
    """What the values in a dataset's masks stand for."""

    names: dict[int, str]
    left_out: tuple[str, ...] = ()  # segments that count as background


class Parent(_Part):
    """The model that was fine-tuned."""

    name: str
    sha256: str  # of its weights


class Origin(_Part):
    """How the model was made. Its command has a placeholder for each of the user's paths."""

    software_version: str = __version__
    torch_version: str
    command: str
    device: str | None = None  # that trained it
    settings: dict[str, Any] = {}  # whether they were given or planned


class TrainingData(_Part):
    """What the model learnt from, so that a scan unlike it can be told."""

    description: str = ""
    credit: str = ""
    cases: int | None = None
    # The smallest and largest voxel side over the cases, in the network's axis order.
    spacing_range_mm: tuple[Millimetres, Millimetres] | None = None
    # Likewise the scans' sides: voxels times spacing, before cropping.
    extent_range_mm: tuple[Millimetres, Millimetres] | None = None
    labels: NamedValues | None = None  # where --labels named them, or they are numbered otherwise
    # For "train", "val" and "test": digests of the scans' voxels, with spaces between. They name
    # nobody, and let fine-tuning keep each scan in its part.
    scans: dict[str, str] = {}
    sha256: str | None = None  # of the training and validation scans, masks and parts together


class Validation(_Part):
    """Whole-volume scores on cases held out from training."""

    cases: int
    dice: dict[str, float | None]  # by label or region name


class CleanUp(_Part):
    """Which connected pieces of a predicted mask are kept. By default, all of them."""

    arteries: bool = False  # carotid arteries and the plaque on them, but no islands
    largest_foreground: bool = False  # of all the labels together, only the largest piece
    largest: tuple[str, ...] = ()  # of each of these labels, only the largest piece


class ModelCard(_Part):
    format: Literal[2] = 2
    description: str = ""
    preset: Preset
    network: NetworkConfig
    members: int = 1  # of an ensemble, each of which is such a network
    recipe: Recipe
    channels: tuple[Channel, ...]
    # Mask value to name, without background. Class i of the network is the i-th lowest value.
    labels: dict[int, str]
    regions: Regions = {}  # unions of labels, reported beside them
    clean_up: CleanUp = CleanUp()
    training_data: TrainingData = TrainingData()
    validation: Validation | None = None
    parent: Parent | None = None
    origin: Origin | None = None
    licence: str = ""
    synthetic: bool = False
    warnings: tuple[str, ...] = ()  # repeated in each of its reports

    @property
    def is_carotid(self) -> bool:
        return self.labels == CAROTID_LABELS

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    @property
    def class_values(self) -> list[int]:
        """The mask value of each of the network's classes."""
        return [0, *sorted(self.labels)]

    @property
    def class_groups(self) -> dict[str, list[int]]:
        """The network's classes in each label and region."""
        groups = groups_of(self.labels, self.regions).items()
        return {name: [self.class_values.index(v) for v in set(values)] for name, values in groups}

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        """Format 2 only adds fields, whose defaults are what format 1 meant, but for a warning."""
        if not isinstance(fields, dict) or fields.get("format") != 1:
            return fields
        guessed = "Preprocessing is approximate" in str(fields.get("description"))
        return fields | {"format": 2, "warnings": [APPROXIMATE_SPACING] * guessed}

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        network, recipe = self.network, self.recipe
        names = [*self.labels.values(), *self.regions]
        rules = {
            "the network needs one class per label, and one for background": (
                network.classes == len(self.labels) + 1
            ),
            "there must be 1 to 255 labels, with values from 1 to 65535": (
                0 < len(self.labels) < 2**8 and all(0 < value < 2**16 for value in self.labels)
            ),
            "labels and regions must all have different names": len(set(names)) == len(names),
            "a region must be made of labels": all(
                values and set(values) <= self.labels.keys() for values in self.regions.values()
            ),
            "the clean-up must name labels, and arteries are 1 vessel and 2 plaque": (
                set(self.clean_up.largest) <= set(self.labels.values())
                and (self.is_carotid or not self.clean_up.arteries)
            ),
            "each of the network's inputs needs a channel and a normalisation": (
                network.in_channels == len(self.channels) == len(recipe.normalisation)
            ),
            f"the window must be a multiple of {network.divisor}": all(
                size > 0 and size % step == 0
                for size, step in zip(recipe.window, network.divisor, strict=True)
            ),
            # Instance norm needs more than one voxel at the coarsest stage.
            f"the window must be larger than {network.divisor}": recipe.window != network.divisor,
            f"there must be 1 to {MAX_MEMBERS} members": 1 <= self.members <= MAX_MEMBERS,
            "the spacing must be positive": min(recipe.spacing_mm) > 0,
            "transpose and mirror_axes must name the axes 0, 1 and 2": (
                sorted(recipe.transpose) == [0, 1, 2] and set(recipe.mirror_axes) <= {0, 1, 2}
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(rule)
        return self
