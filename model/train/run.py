"""What a training run stores: its plan, and where its files lie."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict

from model.atomic import replacing
from model.card import ModelCard
from model.folder import CARD_FILE, LOCATOR_DIR
from model.schemas import refusing_invalid

OptimiserName = Literal["sgd", "adamw", "muon"]
Precision = Literal["mixed", "float32"]
IGNORED = 255  # the class index of voxels that nobody labelled


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Augmentation(_Stored):
    strength: float = 1  # multiplies the chance of everything but mirroring
    rotation_degrees: float = 30
    scale: tuple[float, float] = (0.7, 1.4)
    in_plane: bool = False  # leave the first axis, that of thick slices, as it is
    mirror_axes: tuple[int, ...] = ()


class Objective(_Stored):
    batch_dice: bool = False  # pool Dice over the batch, as most patches lack some class
    deep_supervision: bool = False
    plaque_class: int | None = None  # the class that is penalised in patches without it
    border_weight: float = 0


class Optimisation(_Stored):
    optimiser: OptimiserName
    rate: float
    warm_up: float = 0  # the share of the schedule over which the rate rises
    precision: Precision = "mixed"


class Schedule(_Stored):
    """With `minutes`, an epoch is an equal share of that time rather than a number of steps."""

    epochs: int
    steps_per_epoch: int
    minutes: float | None = None


class Plan(_Stored):
    format: Literal[1] = 1  # of all that the run stores, its cache and checkpoint included
    options: dict[str, Any]  # the flags that were given, to tell a resumed run from another
    overwrite: bool = False  # whether the run may replace a model when it ends
    card: ModelCard
    schedule: Schedule
    optimisation: Optimisation
    objective: Objective
    augmentation: Augmentation
    batch: int  # for each process
    seed: int
    training: tuple[str, ...]
    validation: tuple[str, ...]
    folds: tuple[tuple[str, ...], ...] = ()  # the training cases that each fold holds out

    @property
    def held_out(self) -> set[str]:
        """The cases that are scored."""
        return set(self.validation).union(*self.folds)

    def of_fold(self, number: int) -> Self:
        held_out = self.folds[number]
        training = tuple(case for case in self.training if case not in held_out)
        own = {"training": training, "validation": held_out, "seed": self.seed + number}
        return self.model_copy(update=own | {"folds": ()})


def _beside(folder: Path) -> Path:
    return folder.parent / f"{folder.name}.training"


@dataclass(frozen=True)
class Run:
    """A run's files name its cases, so they lie beside the model folder, in `OUT.training/`."""

    out: Path

    @cached_property
    def folder(self) -> Path:
        out = Path(os.path.abspath(self.out))  # noqa: PTH100 (a link keeps its own name)
        beside = _beside(out)
        # A locator's folder lies inside its model's, which must not hold its run either.
        in_model = (out.parent / CARD_FILE).exists() or _beside(out.parent).exists()
        if out.name == LOCATOR_DIR and in_model and not beside.exists():
            return _beside(out.parent) / LOCATOR_DIR
        return beside

    @property
    def earlier_folder(self) -> Path:
        """Where releases before 0.4.0 kept them."""
        return self.out / "training"

    @property
    def split_file(self) -> Path:
        return self.folder / "split.csv"

    @property
    def plan_file(self) -> Path:
        return self.folder / "plan.json"

    @property
    def cross_validation(self) -> Path:
        return self.folder / "cross_validation"

    @property
    def cache(self) -> Path:
        """All that is needed only until the run ends."""
        return self.folder / "cache"

    @property
    def checkpoint(self) -> Path:
        return self.cache / "checkpoint.pt"

    @property
    def first_weights(self) -> Path:
        """Exists from when the cache is full until the model is written."""
        return self.cache / "first.safetensors"

    def save_plan(self, plan: Plan) -> None:
        with replacing(self.plan_file) as draft:
            draft.write_text(plan.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def load_plan(self) -> Plan:
        with refusing_invalid(self.plan_file):
            return Plan.model_validate_json(self.plan_file.read_bytes())


@dataclass(frozen=True)
class Fold(Run):
    """One fold of the run in `out`, whose cache and first weights it shares."""

    number: int

    FOLDERS: ClassVar = "fold_[0-9]*"
    LOCKS: ClassVar = ".fold_*.lock"

    @cached_property
    def folder(self) -> Path:
        return Run(self.out).folder / f"fold_{self.number}"

    @property
    def lock_file(self) -> Path:
        return self.folder.with_name(f".{self.folder.name}.lock")

    @property
    def cache(self) -> Path:
        return Run(self.out).cache

    @property
    def checkpoint(self) -> Path:
        return self.cache / f"checkpoint.{self.number}.pt"

    @property
    def weights(self) -> Path:
        """Exists once the fold is trained and its held-out cases are predicted."""
        return self.cache / f"fold.{self.number}.safetensors"
