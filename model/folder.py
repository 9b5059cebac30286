"""A model on disk: `model.json` beside `model.safetensors`. Needs no torch."""

import hashlib
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from model.atomic import replacing
from model.card import ModelCard
from model.errors import Refused
from model.schemas import refusing_invalid

CARD_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"
LOCATOR_DIR = "locator"
DEFAULT_MODEL, BUNDLED_DEFAULT = "carotid", "carotid-demo"
BUNDLED_DIR = Path(__file__).parent / "bundled"

log = logging.getLogger(__name__)


class UnknownModel(Refused):
    code = "unknown_model"

    def __init__(self, name: object, available: Sequence[str]) -> None:
        super().__init__(name, available)
        self.available = list(available)

    def __str__(self) -> str:
        available = ", ".join(self.available) or "none"
        return (
            f"There is no model '{self.args[0]}' (available: {available});"
            " name another, or make one with `bisegmamba train` or `bisegmamba import`."
        )


@dataclass(frozen=True)
class ModelFolder:
    name: str
    path: Path
    card: ModelCard

    @cached_property
    def weights_sha256(self) -> str:
        with (self.path / WEIGHTS_FILE).open("rb") as weights:
            return hashlib.file_digest(weights, "sha256").hexdigest()

    @cached_property
    def locator(self) -> "ModelFolder | None":
        """A coarse model whose first label is the carotids, if the folder holds one."""
        if not (self.path / LOCATOR_DIR).is_dir():
            return None
        locator = _open(self.path / LOCATOR_DIR)
        cards = self.card, locator.card
        if not self.card.is_carotid or any(
            len(card.channels) > 1 or card.recipe.orientation != "lps" for card in cards
        ):
            raise Refused(
                f"Model '{self.name}' has a locator, so it must be a carotid model, and both must"
                " take one channel in LPS orientation."
            )
        return locator


def default_models_dir() -> Path:
    return Path(os.environ.get("BISEGMAMBA_MODELS_DIR") or "models")


def default_model(models_dir: Path | None = None) -> str:
    """The name of the model for a request that names none.

    A `carotid` that is damaged or half copied is still the default, so that it fails rather than
    have synthetic results stand in for it.
    """
    installed = (models_dir or default_models_dir()) / DEFAULT_MODEL
    present = any((installed / name).exists() for name in (CARD_FILE, WEIGHTS_FILE))
    return DEFAULT_MODEL if present else BUNDLED_DEFAULT


def list_models(models_dir: Path | None = None) -> list[ModelFolder]:
    """Installed models, then bundled ones. A damaged one is logged and left out."""
    models = []
    for path in _named_folders(models_dir).values():
        try:
            models.append(_open(path))
        except Refused as refusal:
            log.warning("%s", refusal)
    return models


def find_model(name_or_dir: str | Path, models_dir: Path | None = None) -> ModelFolder:
    """The installed or bundled model of that name, or else the model in that folder."""
    named = _named_folders(models_dir)
    path = named.get(name_or_dir) if isinstance(name_or_dir, str) else None
    path = path or Path(name_or_dir).expanduser()
    if not (path / CARD_FILE).is_file():
        raise UnknownModel(name_or_dir, list(named))
    return _open(path)


def save_model(
    path: Path, card: ModelCard, state: Mapping[str, NDArray[Any]], *, overwrite: bool = False
) -> None:
    """Writes the two files and leaves the rest of the folder alone."""
    if not overwrite and any((path / name).exists() for name in (CARD_FILE, WEIGHTS_FILE)):
        raise Refused(f"{path} already holds a model; choose another folder or overwrite it.")
    path.mkdir(parents=True, exist_ok=True)
    with replacing(path / CARD_FILE) as new_card, replacing(path / WEIGHTS_FILE) as new_weights:
        new_card.write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
        new_weights.write_bytes(save({k: np.asarray(v, order="C") for k, v in state.items()}))


def _named_folders(models_dir: Path | None) -> dict[str, Path]:
    """An installed model hides a bundled one of the same name."""
    named: dict[str, Path] = {}
    for parent in (models_dir or default_models_dir(), BUNDLED_DIR):
        for card in sorted(parent.glob(f"*/{CARD_FILE}")):
            named.setdefault(card.parent.name, card.parent)
    return named


def _open(path: Path) -> ModelFolder:
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    what = f"The {CARD_FILE} of model '{path.name}'"
    try:
        with refusing_invalid(what):
            card = ModelCard.model_validate_json((path / CARD_FILE).read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise Refused(f"{what} cannot be read.") from error
    if not (path / WEIGHTS_FILE).is_file():
        raise Refused(f"Model '{path.name}' has no {WEIGHTS_FILE}.")
    return ModelFolder(path.name, path, card)
