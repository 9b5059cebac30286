"""How a model wants its input prepared and its windows blended. Needs no torch.

Triples are in the network's axis order: (z, y, x) after `orientation` and `transpose`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from model.network.config import Triple

T = TypeVar("T")


@dataclass(frozen=True)
class CtNormalisation:
    """(clip(value, low, high) - mean) / sd, with numbers from the training data."""

    mean: float
    sd: float
    low: float
    high: float
    scheme: Literal["ct"] = "ct"
    masked: bool = False  # zero whatever lies outside the scan's non-zero region


@dataclass(frozen=True)
class ZScore:
    """Each scan's own mean and standard deviation."""

    scheme: Literal["zscore"] = "zscore"
    masked: bool = False  # take them from the non-zero region alone, and zero the rest


@dataclass(frozen=True)
class Recipe:
    """The defaults are those of models trained here; the rest serve imported checkpoints."""

    spacing_mm: tuple[float, float, float]
    normalisation: tuple[CtNormalisation | ZScore, ...]  # one per channel
    window: Triple
    # "lps": turn the scan so that x, y, z run to the left, back and head. "stored": leave it.
    # "axial": leave an axial scan, and permute any other.
    orientation: Literal["lps", "stored", "axial"] = "lps"
    transpose: Triple = (0, 1, 2)
    mirror_axes: tuple[int, ...] = ()  # averaged over at inference
    crop_ct: bool = False  # crop a CT's zero border as any other scan's, though zero is water
    normalise_first: bool = True  # before resampling, rather than after
    separate_z: bool = True  # resample thick slices in plane, and by nearest between them
    windowing: Literal["nnunet", "monai"] = "nnunet"  # placement, weights and what is averaged
    transposed_export_spacing: bool = False  # nnU-Net v1 exports with the spacing still transposed


def coarsest_first(spacing_mm: Sequence[float]) -> Triple:
    """The `transpose` that nnU-Net plans for this spacing."""
    first = list(spacing_mm).index(max(spacing_mm))
    second, third = (axis for axis in range(3) if axis != first)
    return first, second, third


def reorder(triple: Sequence[T], transpose: Triple) -> tuple[T, T, T]:
    return triple[transpose[0]], triple[transpose[1]], triple[transpose[2]]
