"""Voxel values: scaling, the narrowest type that holds them, and what stands for no data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

AIR_HU = -1000

AIR_RANGE_HU = (-1100, -800)
_LEAST_AIR_SHARE = 0.02
_SAMPLES_PER_AXIS = 64
_MOST_LABELS = 32
_FAT_HU = -50
_INT16 = np.iinfo(np.int16)


def _fits_int16(low: float, high: float) -> bool:
    return _INT16.min <= low and high <= _INT16.max


def rescale(stored: NDArray[Any], slope: float = 1, intercept: float = 0) -> NDArray[Any]:
    """stored * slope + intercept, as uint8 or int16 if that is exact and else as float32.

    `stored` may be overwritten.
    """
    unscaled = slope == 1 and intercept == 0
    if unscaled and stored.dtype in (np.uint8, np.int16, np.float32):
        return stored
    if stored.dtype.kind in "iu" and float(slope).is_integer() and float(intercept).is_integer():
        ends = [int(end) * slope + intercept for end in (stored.min(), stored.max())]
        if _fits_int16(min(ends), max(ends)):
            # Arithmetic modulo 2**16 is exact when the result is known to fit.
            values = stored.view(np.uint16) if stored.itemsize == 2 else stored.astype(np.uint16)
            if slope != 1:
                values *= int(slope) % 2**16
            if intercept:
                values += int(intercept) % 2**16
            return values.view(np.int16)
    with np.errstate(all="ignore"):
        floats = stored.astype(np.float32, copy=False)
        if not unscaled:
            floats *= slope
            floats += intercept
    return floats


def background(lowest: float, modality: str | None) -> float:
    """The value of "nothing here": air in CT, and otherwise zero or the lowest value below it.

    Where the modality is not known, values as low as fat's mark a scan as CT.
    """
    is_ct = lowest < _FAT_HU if modality in (None, "unknown") else modality == "CT"
    return AIR_HU if is_ct else min(lowest, 0)


def fill_non_finite(voxels: NDArray[Any], modality: str | None) -> list[str]:
    """Replaces NaN and infinity with the background, in place, and returns the warnings."""
    if voxels.dtype.kind != "f" or np.isfinite([voxels.min(), voxels.max()]).all():
        return []
    missing = ~np.isfinite(voxels)
    voxels[missing] = 0
    voxels[missing] = fill = background(float(voxels.min()), modality)
    return [f"{np.count_nonzero(missing):,} voxels were NaN or infinite, and were set to {fill:g}."]


def sparse_sample(voxels: NDArray[Any]) -> NDArray[Any]:
    """Voxels from all over a volume, few enough to cost nothing."""
    return voxels[tuple(slice(None, None, -(-size // _SAMPLES_PER_AXIS)) for size in voxels.shape)]


def is_label_map(voxels: NDArray[Any]) -> bool:
    """Whether it holds zero and a few small whole numbers, or zero and 255, as no scan does."""
    sample = sparse_sample(voxels)
    if sample.min() != 0 or np.mean(sample == 0) < 0.5:
        return False
    values = np.unique(sample)
    if (values % 1).any() or not (values[-1] <= _MOST_LABELS or values.tolist() == [0, 255]):
        return False
    highest = voxels.max()
    return bool(0 < highest <= _MOST_LABELS or highest == 255)


def has_air(voxels: NDArray[Any]) -> bool:
    """Whether it has values that only Hounsfield units explain."""
    sample, (low, high) = sparse_sample(voxels), AIR_RANGE_HU
    return bool(np.mean((sample > low) & (sample < high)) > _LEAST_AIR_SHARE)
