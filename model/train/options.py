"""What the user asked for. None leaves a choice to the planner. Needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from model.errors import Refused
from model.network.config import Direction, Fusion, LocalBlock, Preset, Size, Triple
from model.train.run import OptimiserName, Precision

Mirror = Literal["none", "left-right", "all"]


@dataclass(frozen=True)
class Options:
    preset: Preset | None = None
    size: Size | None = None
    epochs: int | None = None
    minutes: float | None = None
    steps_per_epoch: int | None = None
    start_from: str | None = None
    seed: int | None = None

    labels: str | None = None
    channels: str | None = None
    series: str | None = None
    split: Path | None = None
    validation_share: float | None = None
    test_share: float | None = None
    folds: int | None = None

    window: Triple | None = None
    spacing: tuple[float, float, float] | None = None
    batch: int | None = None
    optimiser: OptimiserName | None = None
    rate: float | None = None
    precision: Precision | None = None
    deep_supervision: bool | None = None
    border_weight: float | None = None
    augmentation: float | None = None
    rotation: float | None = None
    scale: tuple[float, float] | None = None
    mirror: Mirror | None = None

    mixer: LocalBlock | None = None
    direction: Direction | None = None
    fusion: Fusion | None = None
    stage4: LocalBlock | None = None

    def __post_init__(self) -> None:
        if self.epochs and self.minutes:
            raise Refused("Give either --epochs or --minutes, not both.")
        if self.folds and self.validation_share:
            raise Refused("Give either --folds or --validation-share, not both.")
        if not all(0 < side < 10_000 for side in (*(self.window or ()), *(self.spacing or ()))):
            raise Refused("Each side of --window and --spacing must be between 0 and 10,000.")
        if self.rotation and not 0 <= self.rotation <= 180:
            raise Refused("--rotation takes 0 to 180 degrees.")
        if self.scale and not 0.5 <= self.scale[0] <= 1 <= self.scale[1] <= 2:
            raise Refused("--scale takes a factor from 0.5 to 1, then one from 1 to 2.")
        kept = ("size", "spacing", "mixer", "direction", "fusion", "stage4")
        if self.start_from and (name := next(filter(self.given().get, kept), None)):
            raise Refused(f"Fine-tuning keeps the model's own {name}, so leave out --{name}.")

    def given(self) -> dict[str, str]:
        return {name: str(value) for name, value in vars(self).items() if value is not None}
