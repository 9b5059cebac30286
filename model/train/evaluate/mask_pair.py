"""A case's two masks, read onto one grid and one numbering."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.errors import Refused
from model.scans.boxes import box_around
from model.scans.labels import read_labels
from model.scans.regrid import same_grid
from model.scans.volume import Volume
from model.train.evaluate.naming import Naming

Values = NDArray[Any]


def read_pair(predicted_path: Path, true_path: Path, naming: Naming) -> tuple[Volume, Volume, bool]:
    """Both on the true mask's grid, unless that is cropped; and whether they came on one grid."""
    predicted, true = _read(predicted_path, naming.labels), _read(true_path, naming.true_labels)
    if reoriented := same_grid(predicted, true):
        return reoriented, true, True
    predicted_ml, true_ml = (mask.voxels.size * mask.voxel_ml for mask in (predicted, true))
    if true_ml < 0.99 * predicted_ml:
        return predicted, _read(true_path, naming.true_labels, predicted), False
    return _read(predicted_path, naming.labels, true), true, False


def _read(path: Path, names: dict[int, str], onto: Volume | None = None) -> Volume:
    if path.name.lower().endswith(".seg.nrrd") and not names:
        raise Refused(f"{path.name} has segments by name, so --model must say what the labels are.")
    try:
        return read_labels(path, onto, names or None)
    except Refused as refusal:
        raise Refused(f"{path}: {refusal}") from refusal


def comparable(predicted: Values, true: Values, naming: Naming) -> tuple[Values, Values]:
    """Cropped to what either labels, numbered alike, and without voxels that are to be ignored."""
    box = box_around([predicted, true]) or (slice(1),) * 3
    predicted, true = predicted[box], true[box]
    if naming.ignored:
        known = true != naming.ignored
        predicted, true = predicted * known, true * known
    if renumbered := naming.renumbered:
        table = np.arange(2**16, dtype=np.uint16)
        table[list(renumbered)] = list(renumbered.values())
        true = table[true]
    return predicted, true
