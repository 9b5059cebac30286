"""Whether a CT holds plain Hounsfield units, by its DICOM header and by its voxels."""

import re
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.scans.scan import DicomSource
from model.scans.values import AIR_RANGE_HU

LEAST_SPAN_HU = 50  # even a crop of soft tissue spans more

_SOFT_TISSUE_HU = (-200, 300)  # fat to enhancing organs
_FAT_AND_AIR_HU = (-950, -60)
_LOWEST_PADDING_HU = -3100
_STORED_OFFSET = 1024
_TISSUE_AROUND_WATER_HU = 150
_HIGHEST_HARMFUL_CEILING_HU = 1000  # below it, clipping merges calcium with the lumen
_LOWEST_HARMFUL_FLOOR_HU = -190  # above it, clipping merges fat with air
_SAMPLES_PER_AXIS = 100_000
_LEAST_EXTREMA = 100  # fewer are no evidence

_PROJECTION = re.compile(r"(?<![A-Z])(MIPS?|MINIP|M(AX|IN)_?IP|VRT|INTENSITY PROJECTION)(?![A-Z])")
# The image types of PS3.3 C.8.2.1.1.1 for multi-energy CT, and the words that vendors use.
_MATERIAL_TYPE = re.compile(r"MAT_(SPECIFIC|FRACTIONAL|VALUE_BASED)|EFF_ATOMIC|ELECTRON_DENS|\bIOD")
_MATERIAL_WORDS = re.compile(r"IODINE|\bZ.?EFF|EFFECTIVE.?Z|ELECTRON.?DENSITY")
_OTHER_UNIT = re.compile(r"[MU]G|G/|ML|CM3|PCT|%|EFF|\bZ|\bEDW?\b|_MOD")  # not HU, nor unspecified


def why_not_hounsfield(voxels: NDArray[Any], dicom: DicomSource | None = None) -> str | None:
    """A sentence that says what the scan holds instead, or None if it may be plain CT."""
    return (dicom and _by_header(dicom)) or _by_voxels(voxels)


def _by_header(dicom: DicomSource) -> str | None:
    kind, unit = dicom.image_type.upper(), dicom.unit.upper()
    # An original's description may well mention what will be made of it.
    words = dicom.description.upper() if kind.startswith("DERIVED") else ""
    if _PROJECTION.search(f"{kind} {words}"):
        return "The series is a projection (MIP or the like) of thick slabs, not the CT's slices."
    if _MATERIAL_TYPE.search(kind) or _MATERIAL_WORDS.search(words):
        return "The series is a spectral map, such as an iodine map, not Hounsfield units."
    if _OTHER_UNIT.search(unit):
        return f"The series' values are in {dicom.unit}, not Hounsfield units."
    return None


def _by_voxels(voxels: NDArray[Any]) -> str | None:
    """A drawing without noise is left alone, since its flat regions would look like clipping."""
    lines = [_lines(voxels, axis) for axis in range(3)]
    values = np.concatenate([along.ravel() for along in lines])
    low, high = float(values.min()), float(values.max())
    inner = values[(values > low) & (values < high)]  # without padding, and whatever was clipped
    if (deep := inner[inner < AIR_RANGE_HU[0]]).size:  # resampling leaves padding above the lowest
        inner = inner[np.abs(inner - np.median(deep)) > 1]
    extrema = [_count_extrema(along) for along in lines]
    if max(map(sum, extrema)) < max(_LEAST_EXTREMA, 0.02 * inner.size) or not inner.size:
        return None

    def share(start: float, end: float, among: NDArray[Any] = inner) -> float:
        return float(np.mean((among > start) & (among < end))) if among.size else 1

    def piles_up_at(end: float) -> bool:
        beside = int(np.sum(np.abs(inner - end) < 0.02 * (high - low)))
        return int(np.sum(values == end)) > max(10, beside / 2)

    if high <= 255:  # the samples may have missed a small bright vessel
        high = float(voxels.max())
    found = f"The scan's values run from about {low:.4g} to {high:.4g}"
    if low >= 0 and high <= 255 and high - low >= LEAST_SPAN_HU and (low == 0 or high == 255):
        return f"{found}, so it is an 8-bit window of a CT, not Hounsfield units."
    if high - low < LEAST_SPAN_HU:
        return f"{found}, so they were rescaled or are a map, and are not Hounsfield units."
    water = _STORED_OFFSET - _TISSUE_AROUND_WATER_HU, _STORED_OFFSET + _TISSUE_AROUND_WATER_HU
    bright = share(water[0] - 2 * _TISSUE_AROUND_WATER_HU, water[0])  # bone has more here
    if share(*_FAT_AND_AIR_HU) < 0.005 and share(*water) > max(0.04, 2 * bright):
        return f"{found} with soft tissue near 1024, so they are Hounsfield units plus an offset."
    not_air = inner[(inner < AIR_RANGE_HU[0]) | (inner > AIR_RANGE_HU[1])]
    if not_air.size > 0.02 * values.size and share(*_SOFT_TISSUE_HU, not_air) < 0.05:
        return f"{found} with no soft tissue near 0, so they are not Hounsfield units."
    if share(-np.inf, _LOWEST_PADDING_HU) > 0.1:
        return f"{found}, far below air, so they were scaled and are not Hounsfield units."
    if (high < _HIGHEST_HARMFUL_CEILING_HU and piles_up_at(high)) or (
        low > _LOWEST_HARMFUL_FLOOR_HU and piles_up_at(low)
    ):
        return f"{found} and pile up there, so they are Hounsfield units clipped to a window."
    # The maximum over a sliding slab stays level past each peak, so it has troughs but no peaks.
    if any(troughs > _LEAST_EXTREMA and peaks < 0.02 * troughs for peaks, troughs in extrema):
        return "The scan's slices are overlapping maximum intensity projections (MIP slabs)."
    return None


def _lines(voxels: NDArray[Any], axis: int) -> NDArray[Any]:
    """Whole rows of voxels along `axis`, from all over the volume."""
    rows = np.moveaxis(voxels, axis, -1)
    across = max(8, isqrt(_SAMPLES_PER_AXIS // rows.shape[2]))
    steps = (-(-size // across) for size in rows.shape[:2])
    return rows[tuple(slice(step // 2, None, step) for step in steps)].astype(np.float32)


def _count_extrema(lines: NDArray[Any]) -> tuple[int, int]:
    """The voxels that are higher than both neighbours, and those that are lower."""
    steps = np.diff(lines)
    rises, falls = steps > 0, steps < 0
    peaks, troughs = rises[..., :-1] & falls[..., 1:], falls[..., :-1] & rises[..., 1:]
    return int(peaks.sum()), int(troughs.sum())
