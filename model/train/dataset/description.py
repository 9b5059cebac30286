"""`dataset.json`, in the Decathlon's form or nnU-Net v2's."""

import json
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator

from model.errors import Refused
from model.schemas import refusing_invalid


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
    synthetic: bool = False
    channels: dict[int, str] = Field({}, validation_alias=AliasChoices("channel_names", "modality"))
    labels: dict[str, list[int]] = {}  # several values make a region
    training: list[Listed] = []
    dataset: dict[str, Listed] = {}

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


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise Refused(f"{path} cannot be read as JSON: {error}.") from error
