"""What the values in masks stand for, in training, evaluation and measuring alike."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.card import CAROTID_LABELS, NamedValues
from model.errors import Refused

MAX_LABELS = 254
IGNORE = "ignore"  # nnU-Net's name for voxels that nobody labelled

_BACKGROUND = ("background", "exterior", "clear label")
_SIDE = re.compile(r"^(left|right) | (left|right)$")
# What Slicer, MITK, ITK-SNAP and planning systems call a segment that nobody has named.
_DEFAULT_NAME = re.compile(
    r"(?:new )?(?:segment|segmentation|label|roi|structure|contour|unknown|untitled|) ?(\d{1,5})?"
)


@dataclass(frozen=True)
class LabelScheme:
    names: dict[int, str] = field(default_factory=dict)  # by value in the files; empty if unknown
    regions: dict[str, tuple[int, ...]] = field(default_factory=dict)
    ignored: int | None = None  # the value of voxels that nobody labelled
    left_out: tuple[str, ...] = ()  # segments that count as background
    numbered: bool = False  # the user said which number is which, so unnamed segments go by theirs

    def __post_init__(self) -> None:
        if len(self.names) > MAX_LABELS + 1 or not all(0 < value < 2**16 for value in self.names):
            raise Refused(f"There can be {MAX_LABELS} labels, with values from 1 to 65535.")
        if len({name.casefold() for name in self.names.values()}) < len(self.names):
            raise Refused(f"Two labels have the same name among {', '.join(self.names.values())}.")

    @classmethod
    def parse(cls, text: str) -> "LabelScheme":
        """From `--labels`: "lumen,wall", "1=core,4=rim", or "0=body" for a segment to leave out."""
        names: dict[int, str] = {}
        left_out = []
        for word in split_names(text):
            numbered = re.fullmatch(r"(\d+)\s*=\s*(.+)", word)
            value, name = (int(numbered[1]), numbered[2]) if numbered else (len(names) + 1, word)
            if value in names:
                raise Refused(f"--labels names the value {value} twice.")
            if value:
                names[value] = name
            else:
                left_out.append(name)
        if not names:
            raise Refused("--labels names no label but background.")
        return cls(names, left_out=tuple(left_out), numbered=True)

    @classmethod
    def of_stored(cls, stored: NamedValues) -> "LabelScheme":
        return cls(stored.names, left_out=stored.left_out, numbered=True)

    @classmethod
    def of_segments(cls, segments: Iterable[str]) -> "LabelScheme":
        """Tools number segments in the order of drawing, so only their names are kept."""
        spellings = {plain_name(name): name.strip().casefold() for name in sorted(segments)}
        names = sorted(
            name
            for plain, name in spellings.items()
            if plain not in _BACKGROUND
            and not is_default_name(name)
            and _original(plain) not in spellings.keys() - {plain}
        )
        found = cls(dict(enumerate(names, start=1)))
        return cls(CAROTID_LABELS) if found.is_carotid else found

    @property
    def is_carotid(self) -> bool:
        return {name.casefold() for name in self.names.values()} == {*CAROTID_LABELS.values()}

    @property
    def labels(self) -> dict[int, str]:
        """A model's labels: the files' own, but that vessel is always 1 and plaque 2."""
        return CAROTID_LABELS if self.is_carotid else dict(sorted(self.names.items()))

    @property
    def values(self) -> set[int]:
        return {*self.names, *filter(None, [self.ignored])}

    def stored(self) -> NamedValues:
        return NamedValues(names=self.names, left_out=self.left_out)

    def or_values(self, values: Collection[int]) -> "LabelScheme":
        """Where nothing names the labels, they are whatever values the files hold."""
        if self.names:
            return self
        return replace(self, names={value: f"label_{value}" for value in values}, numbered=True)

    def value_named(self, name: str) -> int | None:
        """A segment's label, 0 for background, or None. It may be a copy, or one side, of one."""
        values = dict.fromkeys((*_BACKGROUND, *map(plain_name, self.left_out)), 0)
        values |= {IGNORE: self.ignored} if self.ignored else {}
        values |= {plain_name(known): value for value, known in self.names.items()}
        plain = plain_name(name)
        spellings = (plain, _original(plain), _SIDE.sub("", plain), _SIDE.sub("", _original(plain)))
        return next((values[spelling] for spelling in spellings if spelling in values), None)


@dataclass(frozen=True)
class LabelMapping:
    """Takes the values of some masks to those of a model, by the labels' names."""

    changes: Mapping[int, int]

    @classmethod
    def between(cls, scheme: LabelScheme, labels: Mapping[int, str]) -> "LabelMapping":
        """A label whose name the model lacks keeps its value."""
        value_of = {plain_name(name): value for value, name in labels.items()}
        new = {value: value_of.get(plain_name(name), value) for value, name in scheme.names.items()}
        if len(set(new.values())) < len(new):
            raise Refused(
                f"The masks' labels ({describe(scheme.names)}) match the model's"
                f" ({describe(labels)}) neither by name nor by value."
            )
        return cls({old: value for old, value in new.items() if old != value})

    def apply(self, voxels: NDArray[Any]) -> NDArray[Any]:
        if not self.changes:
            return voxels
        table = np.arange(max(int(voxels.max()), *self.changes) + 1)
        table[list(self.changes)] = list(self.changes.values())
        return table.astype(np.min_scalar_type(table.max()))[voxels]


def describe(names: Mapping[int, str]) -> str:
    return ", ".join(f"{value} {name}" for value, name in sorted(names.items()))


def split_names(text: str | None) -> list[str]:
    return [word.strip() for word in (text or "").split(",") if word.strip()]


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def is_default_name(name: str) -> bool:
    return bool(_DEFAULT_NAME.fullmatch(plain_name(name)))


def number_in(default_name: str) -> int | None:
    found = _DEFAULT_NAME.fullmatch(plain_name(default_name))
    return int(found[1]) if found and found[1] else None


def _original(plain: str) -> str:
    """Slicer tells copies of a segment apart as "plaque_1"."""
    return re.sub(r" \d+$", "", plain)
