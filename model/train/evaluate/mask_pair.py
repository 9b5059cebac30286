"""A case's two masks, read onto one grid and one numbering."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.cases.match import path_of
from model.errors import Refused
from model.labels import LabelScheme, is_default_name
from model.scans.boxes import box_around
from model.scans.labels import MaskFiles, read_labels, segment_names
from model.scans.masks.placing import differ_as_lps_and_ras
from model.scans.masks.segments import NeedsGrid
from model.scans.regrid import same_grid
from model.scans.volume import Volume
from model.train.evaluate.label_names import LabelNames

Values = NDArray[Any]


def read_pair(
    predicted_files: MaskFiles, true_files: MaskFiles, names: LabelNames
) -> tuple[Volume, Volume, bool]:
    """Both on the true mask's grid, unless that is cropped; and whether they came on one grid."""
    predicted, true = _read(predicted_files, names.predicted), _read(true_files, names.true)
    if predicted and true and (reoriented := same_grid(predicted, true)):
        if _agree_better_as_stored(predicted, reoriented, true):
            raise Refused(
                f"{path_of(true_files)} and its prediction agree only if their headers are ignored,"
                " so one has lost its origin and direction; save it with its scan's header."
            )
        return reoriented, true, True
    if predicted and (not true or _size_ml(true) < 0.99 * _size_ml(predicted)):
        one_grid, true = not true, _read(true_files, names.true, predicted)
    elif true:
        one_grid, predicted = not predicted, _read(predicted_files, names.predicted, true)
    if not (predicted and true):
        raise Refused(
            f"Neither {path_of(predicted_files)} nor its true mask has a grid to be scored on."
        )
    return predicted, true, one_grid


def _agree_better_as_stored(predicted: Volume, reoriented: Volume, true: Volume) -> bool:
    """A bare array at the origin, or one with LPS taken for RAS, may cover the same voxels."""
    stored = predicted.voxels
    if stored.strides == reoriented.voxels.strides or stored.shape != true.voxels.shape:
        return False
    at_origin = not (predicted.affine[:3, 3].any() and true.affine[:3, 3].any())
    if not (at_origin or differ_as_lps_and_ras(predicted, true)):
        return False
    errors = [
        np.count_nonzero((voxels != 0) != (true.voxels != 0))
        for voxels in (stored, reoriented.voxels)
    ]
    return bool(errors[0] < errors[1] / 2)


def _size_ml(mask: Volume) -> float:
    return mask.voxels.size * mask.voxel_ml


def _read(files: MaskFiles, scheme: LabelScheme, onto: Volume | None = None) -> Volume | None:
    """None if it has no grid of its own, and none is given."""
    try:
        if not scheme.names and not all(map(is_default_name, segment_names(files) or ())):
            raise Refused("Its segments go by name, so --model or --labels must name the labels.")
        return read_labels(files, onto, scheme)
    except NeedsGrid:
        return None
    except Refused as refusal:
        raise Refused(f"{path_of(files)}: {refusal}") from refusal


def comparable(predicted: Values, true: Values, names: LabelNames) -> tuple[Values, Values]:
    """Cropped to what either labels, numbered alike, and without voxels that are to be ignored."""
    box = box_around([predicted, true]) or (slice(1),) * 3
    predicted, true = predicted[box], true[box]
    if names.true.ignored:
        known = true != names.true.ignored
        predicted, true = predicted * known, true * known
    return predicted, names.mapping.apply(true)


def as_carotids(predicted: Volume, true: Volume, names: LabelNames) -> tuple[Volume, Volume]:
    """Whole, and with no value but those of vessel and plaque."""
    known = true.voxels * (true.voxels != names.true.ignored) if names.true.ignored else true.voxels
    first, second = (
        Volume(np.ascontiguousarray(voxels * (voxels <= 2), np.uint8), true.affine)
        for voxels in (predicted.voxels, names.mapping.apply(known))
    )
    return first, second
