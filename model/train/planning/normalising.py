"""How each channel is normalised, from the values under the training labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.inference.recipe import CtNormalisation, ZScore
from model.train.dataset.fingerprint import Fingerprint

CLIP_MARGIN = 0.1  # of the range, so that a label's extremes differ from what lies beyond them
MASK_BELOW_SIZE_RATIO = 0.75


def intensity_statistics(samples: Sequence[NDArray[Any]]) -> CtNormalisation:
    pooled = np.concatenate(samples).astype(np.float64)
    low, high = np.percentile(pooled, [0.5, 99.5]).tolist()
    return CtNormalisation(float(pooled.mean()), float(pooled.std()) or 1.0, low, high)


def normalisation(
    fingerprints: Sequence[Fingerprint], channel: int, modality: str
) -> CtNormalisation | ZScore:
    """A CT's clip range covers each label's own, as the largest label would decide a pooled one."""
    if modality != "CT":
        size_ratio = np.median([one.size_ratio for one in fingerprints])
        return ZScore(masked=bool(size_ratio < MASK_BELOW_SIZE_RATIO))
    pooled = intensity_statistics([one.samples[channel] for one in fingerprints])
    each = [
        intensity_statistics(
            [p.labels[value].samples[channel] for p in fingerprints if value in p.labels]
        )
        for value in {value for one in fingerprints for value in one.labels}
    ]
    low, high = min(one.low for one in each), max(one.high for one in each)
    margin = max(CLIP_MARGIN * (high - low), pooled.sd)
    return CtNormalisation(pooled.mean, pooled.sd, low - margin, high + margin)
