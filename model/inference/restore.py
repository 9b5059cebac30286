"""From blended slabs to labels and their uncertainty, on the scan's own grid."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from model.inference.network_grid import Grid
from model.inference.resample import Order, resample_slabs, resampled_box
from model.scans.boxes import Box

# A range runs from the voxels that are at most this likely to lie outside a label, to those that
# are at least this likely to lie in it. docs/uncertainty.md says how it was chosen.
RANGE_PROBABILITY = 0.1
_ORDER: Order = "linear"


@dataclass(frozen=True)
class Prediction:
    """Both arrays are [z, y, x], on the grid of the channels that were prepared."""

    labels: NDArray[np.uint8]  # class indices
    uncertainty: NDArray[np.uint8]  # 0: sure. 255: the label is no likelier than not
    ranges: list[tuple[int, int]]  # for each group of classes, the voxels surely and possibly in it


def restore(
    slabs: Iterable[Tensor],
    grid: Grid,
    device: torch.device,
    *,
    logits: bool = False,
    groups: Sequence[Sequence[int]] = (),
    box: Box | None = None,
) -> Prediction:
    """`slabs` are [classes, z, Y, X] on the network's grid, or on a `box` of it.

    All else is background. The host waits only at the end.
    """
    box = box or tuple(slice(0, size) for size in grid.shape)
    resampling = grid.shape, grid.cropped_shape, _ORDER, grid.export_separate_axis
    target = grid.in_scan(resampled_box(box, *resampling))
    sizes = [span.stop - span.start for span in target]
    if not all(sizes):  # the box lies between two of the scan's voxels
        return nothing_found(grid, groups)
    maps = torch.zeros((2, *sizes), dtype=torch.uint8, device=device)
    labels, uncertainty = (each.permute(grid.transpose) for each in maps)
    counts = torch.zeros((len(groups), 2), dtype=torch.int64, device=device)
    done = 0
    for slab in resample_slabs(slabs, *resampling, box):
        probabilities = slab.softmax(0) if logits else slab
        planes = slice(done, done + slab.shape[1])
        done = planes.stop
        best = probabilities.amax(0)
        labels[planes] = _first_class_with(best, probabilities)
        uncertainty[planes] = best.neg_().add_(1).mul_(2 * 255).clamp_(0, 255).round_()
        for count, (first, *others) in zip(counts, groups, strict=True):
            likelihood = sum((probabilities[other] for other in others), probabilities[first])
            count[0] += (likelihood >= 1 - RANGE_PROBABILITY).count_nonzero()
            count[1] += (likelihood >= RANGE_PROBABILITY).count_nonzero()
    arrays = maps.cpu().numpy()
    if arrays.shape[1:] != grid.scan_shape:
        part, arrays = arrays, np.zeros((2, *grid.scan_shape), np.uint8)
        arrays[:, *target] = part
    return Prediction(arrays[0], arrays[1], [(low, high) for low, high in counts.tolist()])


def nothing_found(grid: Grid, groups: Sequence[Sequence[int]]) -> Prediction:
    labels, uncertainty = np.zeros((2, *grid.scan_shape), np.uint8)
    return Prediction(labels, uncertainty, [(0, 0)] * len(groups))


def _first_class_with(best: Tensor, probabilities: Tensor) -> Tensor:
    """`argmax(0)` in vectorised steps: torch's own is ten times slower on a CPU."""
    classes = len(probabilities)
    countdown = torch.arange(classes, 0, -1, dtype=best.dtype, device=best.device)
    is_best = torch.eq(probabilities, best, out=torch.empty_like(probabilities))
    return is_best.mul_(countdown[:, None, None, None]).amax(0).neg_().add_(classes)
