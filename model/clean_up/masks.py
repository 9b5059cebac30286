"""Applies a model's clean-up to its prediction."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from model.card import CleanUp, ModelCard
from model.inference.restore import RANGE_PROBABILITY, Prediction
from model.scans.boxes import box_around

if TYPE_CHECKING:
    from model.clean_up.located import Located

_SURE = round(2 * 255 * RANGE_PROBABILITY)  # the most uncertainty in the low end of a range


def clean(
    prediction: Prediction,
    card: ModelCard,
    spacing_zyx_mm: Sequence[float],
    located: "Located | None" = None,
) -> None:
    """In place. A dropped voxel leaves the ranges, and is marked as wholly uncertain."""
    box = None if card.clean_up == CleanUp() else box_around([prediction.labels])
    if box is None:
        return
    # SciPy takes a while to load, which a model without a clean-up is spared.
    from model.clean_up.arteries import islands
    from model.clean_up.pieces import all_but_largest

    labels, uncertainty = prediction.labels[box], prediction.uncertainty[box]

    def drop(voxels: NDArray[np.bool_]) -> None:
        classes, sure = labels[voxels], uncertainty[voxels] <= _SURE
        groups = zip(card.class_groups.values(), prediction.ranges, strict=False)
        for at, (group, (low, high)) in enumerate(groups):
            ours = np.isin(classes, group)
            prediction.ranges[at] = max(0, low - int(sure[ours].sum())), high - int(ours.sum())
        labels[voxels], uncertainty[voxels] = 0, 255

    if card.clean_up.arteries:
        corner_mm = np.multiply([span.start for span in box], spacing_zyx_mm)
        scan_mm = np.multiply(prediction.labels.shape, spacing_zyx_mm).min()
        drop(islands(labels, spacing_zyx_mm, corner_mm, scan_mm, located))
    if card.clean_up.largest_foreground:
        drop(all_but_largest(labels > 0))
    for name in card.clean_up.largest:
        drop(all_but_largest(labels == card.class_groups[name][0]))
