"""What an empty mask scores: our rule, and those behind each of the paper's tables."""

from dataclasses import dataclass
from typing import Literal

Convention = Literal["default", "carotid", "amos", "acdc", "brats"]
SURFACE_TOLERANCE_MM = 1.0  # unless another is asked for


@dataclass(frozen=True)
class Rules:
    """None leaves a case out of the mean. With one mask empty, Dice is always 0."""

    hd95_unit: Literal["mm", "voxels"]
    both_empty_dice: float | None
    both_empty_hd95: float | None
    one_empty_hd95: float | None


RULES: dict[Convention, Rules] = {
    "default": Rules("mm", None, None, None),
    "carotid": Rules("mm", 1, 0, None),
    "amos": Rules("mm", 1, 0, 999),
    "acdc": Rules("voxels", 1, 0, 0),
    "brats": Rules("voxels", 0, 50, 50),
}
