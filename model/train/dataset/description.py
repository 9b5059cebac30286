"""`dataset.json`, in the form of the Decathlon, MONAI or nnU-Net v2."""

from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator

from model.errors import Refused
from model.labels import IGNORE, LabelScheme
from model.schemas import read_json, refusing_invalid


class Listed(BaseModel):
    image: str | list[str] = Field(validation_alias=AliasChoices("image", "images"))
    label: str


class Description(BaseModel):
    """Every field is optional, so a plain folder may have one just to name its labels."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    name: str | None = None
    description: str | None = None
    reference: str | None = None
    licence: str | None = Field(None, validation_alias=AliasChoices("licence", "license"))
    synthetic: bool | None = None
    channels: dict[int, str] = Field({}, validation_alias=AliasChoices("channel_names", "modality"))
    labels: dict[str, list[int]] = {}  # several values make a region
    training: list[Listed] = []
    validation: list[Listed] = []
    test: list[Listed] = Field([], validation_alias=AliasChoices("test", "testing"))
    dataset: dict[str, Listed] = {}

    @property
    def lists_cases(self) -> bool:
        return bool(self.training or self.dataset)

    def scheme(self) -> LabelScheme | None:
        """None if it names no labels."""
        if not self.labels:
            return None
        named = {name: values for name, values in self.labels.items() if any(values)}
        if not named:
            raise Refused("dataset.json names no label but background.")
        ignored = named.pop(IGNORE, [None])[0]
        names = {value: f"label_{value}" for values in named.values() for value in values if value}
        names |= {values[0]: name for name, values in named.items() if len(values) == 1}
        regions = {name: tuple(filter(None, v)) for name, v in named.items() if len(v) > 1}
        if lost := named.keys() - {*names.values(), *regions}:
            raise Refused(f"In dataset.json, label {min(lost)} shares its value with another.")
        left_out = tuple(name for name, values in self.labels.items() if not any(values))
        return LabelScheme(names, regions, ignored, left_out, numbered=True)

    @field_validator("validation", "test", mode="before")
    @classmethod
    def _labelled(cls, entries: Any) -> Any:
        """The Decathlon lists its test images, whose labels it keeps to itself."""
        listed = entries if isinstance(entries, list) else []
        return [entry for entry in listed if isinstance(entry, dict) and entry.get("label")]

    @field_validator("labels", mode="before")
    @classmethod
    def _by_name(cls, labels: Any) -> Any:
        if not isinstance(labels, dict):
            return labels
        if all(key.strip().isdecimal() for key in labels):  # the Decathlon's are by value
            by_name = {str(name): [value] for value, name in labels.items()}
            if len(by_name) < len(labels):
                raise ValueError("two values have the same name")
            return by_name
        return {name: v if isinstance(v, list) else [v] for name, v in labels.items()}


def read_description(root: Path) -> Description:
    path = root / "dataset.json"
    if not path.exists():
        return Description()
    with refusing_invalid(path):
        return Description.model_validate(read_json(path))
