"""A plain mask's voxels as label values, however its writer stored them."""

from collections.abc import Collection
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.errors import Refused
from model.scans.boxes import box_around

_WHITE = (255, 65535)  # what image editors save for "inside"
_ROUNDING = 0.01  # nibabel's automatic scaling leaves 1.0000001
_SCALING = 0.1  # and a range spread over one byte leaves 0.988
_FEW_LABELS = 8
_SAMPLED_VOXELS = 2000
_PLATEAU = 0.95  # of the highest value; rounding leaves the inside of a blurred mask just below it
_SLOPE_SHARE = 0.9


def label_values(voxels: NDArray[Any], known: Collection[int], step: float = 0) -> NDArray[Any]:
    """As uint8 or uint16. `step` is the difference between two values that the file can hold."""
    labels = _whole_numbers(voxels, step)
    highest = int(labels.max())
    if highest <= _FEW_LABELS or all(value in known for value in range(1, highest + 1)):
        return labels
    part = labels[box_around([labels]) or ()]
    values = np.flatnonzero(np.bincount(part[part != 0])).tolist()
    if values == [highest] and highest in _WHITE and highest not in known:
        only = next(iter(known)) if len(known) == 1 else 1
        return (labels != 0) * np.min_scalar_type(only).type(only)
    unknown = [value for value in values if value < _PLATEAU * highest and value not in known]
    if unknown and (highest in _WHITE or len(values) > _FEW_LABELS) and _is_blurred(part, unknown):
        raise Refused(
            f"The mask has {len(values) - 1} values between 0 and {highest} along its edges, so it"
            " was interpolated; resample it by nearest neighbour, or threshold it."
        )
    return labels


def _whole_numbers(voxels: NDArray[Any], step: float) -> NDArray[Any]:
    if voxels.dtype == np.uint8:
        return voxels
    low, high = float(voxels.min()), float(voxels.max())
    if np.isnan(low):  # SPM's background
        return _whole_numbers(np.where(np.isnan(voxels), 0, voxels), step)
    tolerance = max(_SCALING, step / 2 + _ROUNDING if step < 0.9 else 0)
    if not -tolerance < low <= high < 2**16 - 0.5:
        raise Refused(f"The mask's values run from {low:g} to {high:g}, so they are not labels.")
    dtype = np.min_scalar_type(round(high))
    if voxels.dtype.kind != "f":
        return voxels.astype(dtype)
    labels = np.empty(voxels.shape, dtype)
    inexact: set[float] = set()
    for plane, whole in zip(voxels, labels, strict=True):
        whole[:] = np.rint(plane)
        errors = np.abs(plane - whole)
        if errors.max() > _ROUNDING:
            inexact.update(np.unique(plane[errors > _ROUNDING]).tolist())
        # Scaling moves each label to one other value, where interpolation leaves many.
        if errors.max() > tolerance or len(set(map(round, inexact))) < len(inexact):
            break
    else:
        exact_too = any(np.any(np.abs(voxels - round(value)) <= _ROUNDING) for value in inexact)
        if not exact_too and (round(high) or low == high):
            return labels
    raise Refused("The mask holds fractions, such as probabilities, so its values are not labels.")


def _is_blurred(labels: NDArray[Any], between: list[int]) -> bool:
    """Whether nearly every voxel of those values has both a lower and a higher neighbour."""
    voxels = np.flatnonzero(np.isin(labels, between))
    at = np.column_stack(
        np.unravel_index(voxels[:: len(voxels) // _SAMPLED_VOXELS + 1], labels.shape)
    )
    padded = np.pad(labels, 1)
    around = np.stack([padded[tuple((at + shift).T)] for shift in product(range(3), repeat=3)])
    own = labels[tuple(at.T)]
    return bool(np.mean((around.min(0) < own) & (own < around.max(0))) > _SLOPE_SHARE)
