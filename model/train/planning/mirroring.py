"""Which axes may be mirrored. A left kidney in a mirror is a right kidney, wrongly labelled."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from model.errors import Refused
from model.inference.recipe import Recipe
from model.network.config import Preset
from model.train.dataset.check import TWIN_VOLUME_RATIO
from model.train.dataset.fingerprint import Fingerprint
from model.train.options import Mirror

SIDE_WORDS = {"left", "right", "l", "r", "lt", "rt"}
SIDED_ROTATION_DEGREES = 30  # half a turn would exchange left and right as a mirror does


def are_sided(
    names: Iterable[str], fingerprints: Sequence[Fingerprint], preset: Preset | None
) -> bool:
    if preset == "acdc":  # the heart's ventricles are left and right, but no mirror images
        return named_by_side(name for name in names if "ventric" not in name.casefold())
    return named_by_side(names) or placed_by_side(fingerprints)


def named_by_side(names: Iterable[str]) -> bool:
    words = (re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name) for name in names)
    return any(word.casefold() in SIDE_WORDS for name in words for word in name)


def placed_by_side(fingerprints: Sequence[Fingerprint]) -> bool:
    """Whether two labels of like size lie side by side, the same way round, in nearly all cases."""
    for first, second in combinations({value for one in fingerprints for value in one.labels}, 2):
        pairs = [
            (p.labels[first], p.labels[second])
            for p in fingerprints
            if {first, second} <= {*p.labels}
        ]
        if not pairs:
            continue
        offsets = np.array([a.centre_lps_mm - b.centre_lps_mm for a, b in pairs])
        sides = np.sign(offsets[:, 0]) * (np.abs(offsets).argmax(1) == 0)
        ratio = np.median([a.volume_ml / b.volume_ml for a, b in pairs])
        if abs(sides.mean()) >= 0.8 and 1 / TWIN_VOLUME_RATIO < ratio < TWIN_VOLUME_RATIO:
            return True
    return False


def mirror_axes(asked: Mirror | None, sided: bool, short: bool, recipe: Recipe) -> tuple[int, ...]:
    """In the network's axis order.

    A short schedule has no steps to spare for upside-down patients, which no scan will show.
    """
    left_right = recipe.transpose.index(2) if recipe.orientation == "lps" else None
    if asked == "left-right" and (sided or left_right is None):
        reason = "the labels are sided" if sided else "these scans are used as they are stored"
        raise Refused(f"Left and right cannot be mirrored, because {reason}.")
    if asked == "none" or (sided and left_right is None):
        return ()
    if left_right is not None and (asked == "left-right" or (short and not asked)):
        return () if sided else (left_right,)
    return tuple(axis for axis in range(3) if not (sided and axis == left_right))


def rotation_degrees(asked: float | None, usual: float, sided: bool) -> float:
    limit = SIDED_ROTATION_DEGREES if sided else 180
    if asked is not None and asked > limit:
        raise Refused(f"--rotation takes at most {limit} degrees, because the labels are sided.")
    return min(usual, limit) if asked is None else asked
