"""The sliding window. It holds one window's depth of the volume, and hands on finished slabs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from model.inference.recipe import Recipe
from model.inference.resample import planes_per_slab
from model.inference.windows import Window, gaussian, margins, padded, place_windows
from model.kernels.blend.blend import blend
from model.scans.boxes import Box

# What background gets where no window lies: a weight far below any window's, or a decisive logit.
_LEAST_WEIGHT = 1e-30
_CERTAIN_LOGIT = 30

Progress = Callable[[float], None]


class WindowRunner(Protocol):
    """Up to `batch` windows [n, C, D, H, W] in, logits [n, D, H, W, classes] out."""

    @property
    def batch(self) -> int: ...
    @property
    def device(self) -> torch.device: ...
    def __call__(self, windows: Tensor, /) -> Tensor: ...


@dataclass(frozen=True, eq=False)
class Selection:
    """The windows to blend, in order of their first plane, and the logits already known."""

    windows: list[Window]
    logits: dict[Window, Tensor] = field(default_factory=dict)  # `slide` uses them up

    def box(self, shape: Sequence[int], recipe: Recipe) -> Box:
        """The part of a volume of `shape` that the windows span."""
        corners = np.array([window.corner for window in self.windows]) - margins(shape, recipe)
        low, high = corners.min(0).clip(min=0), np.minimum(corners.max(0) + recipe.window, shape)
        return tuple(map(slice, low.tolist(), high.tolist()))


def slide(
    engine: WindowRunner,
    image: Tensor,
    recipe: Recipe,
    progress: Progress | None = None,
    selection: Selection | None = None,
) -> Iterator[Tensor]:
    """Consecutive slabs [classes, z, Y, X] of the blended result, on the device of `image`.

    They hold probabilities, or logits under MONAI's windowing. With a `selection` they span its
    box alone, and are background wherever it has no window.
    """
    shape = image.shape[1:]
    selection = selection or Selection(place_windows(shape, recipe))
    windows, image = selection.windows, padded(image, recipe)
    z, y, x = (
        slice(span.start + margin, span.stop + margin)
        for span, margin in zip(selection.box(shape, recipe), margins(shape, recipe), strict=True)
    )
    corners = np.array([window.corner for window in windows])
    (top, front, left), (_, height, width) = corners.min(0), np.ptp(corners, axis=0) + recipe.window
    rows, columns = slice(y.start - front, y.stop - front), slice(x.start - left, x.stop - left)
    softmax = recipe.windowing == "nnunet"
    weigh = _weigher(shape, recipe, image)
    total = None if softmax else torch.zeros_like(image[0])  # logits do not carry their weight

    def finish(sums: Tensor, top: int, bottom: int) -> Iterator[Tensor]:
        """The padded volume's planes from `top` to `bottom`, with which `sums` begins."""
        last, step = min(bottom, z.stop), planes_per_slab(sums[0].numel(), sums.device)
        for at in range(max(top, z.start), last, step):
            stop = min(at + step, last)
            slab = sums[at - top : stop - top, rows, columns].movedim(-1, 0)
            slab = slab.clone(memory_format=torch.contiguous_format)
            if total is None:  # probabilities add up to one, so their sums to the total weight
                slab[0] += _LEAST_WEIGHT
                yield slab.div_(slab.sum(0))
            else:
                weight = total[at:stop, y, x]
                slab.div_(weight.clamp(min=_LEAST_WEIGHT))[0].masked_fill_(
                    weight == 0, _CERTAIN_LOGIT
                )
                yield slab

    unknown = [window for window in windows if window not in selection.logits]
    fresh, sums = run_windows(engine, image, unknown, progress), None
    for window in windows:
        logits = selection.logits.pop(window) if window in selection.logits else next(fresh)
        if sums is None:
            sums = image.new_zeros((recipe.window[0], height, width, logits.shape[-1]))
        while (planes := min(window.corner[0] - top, len(sums))) > 0:
            yield from finish(sums, top, top + planes)
            _shift_(sums, planes)
            top += planes
        weight = weigh(window)
        if total is not None:
            total[window.box] += weight
        corner = 0, int(window.corner[1] - front), int(window.corner[2] - left)
        with torch.cuda.device_of(sums):  # Triton launches on the current GPU, whatever it is given
            blend(logits, weight, sums, corner, softmax)
    assert sums is not None
    yield from finish(sums, top, top + len(sums))


def run_windows(
    engine: WindowRunner, image: Tensor, windows: Sequence[Window], progress: Progress | None
) -> Iterator[Tensor]:
    """Each window's logits [D, H, W, classes], valid until the next. `image` is padded."""
    done = 0
    while done < len(windows):
        batch = windows[done : done + engine.batch]
        inputs = [_flip(image[:, *w.box], [axis + 1 for axis in w.flips]) for w in batch]
        outputs = engine(torch.stack(inputs).to(engine.device)).to(image.device)
        done += len(batch)
        if progress:
            progress(done / len(windows))
        for window, logits in zip(batch, outputs, strict=True):
            yield _flip(logits, window.flips)


def part_of(progress: Progress | None, start: float, end: float) -> Progress | None:
    """Reports a step's own share as the stretch from `start` to `end` of the whole."""
    return progress and (lambda share: progress(start + share * (end - start)))


def _weigher(shape: Sequence[int], recipe: Recipe, image: Tensor) -> Callable[[Window], Tensor]:
    """MONAI blends each mirroring by itself, so there each one's weights add up to one."""
    weights = gaussian(recipe, image.device)
    if recipe.windowing == "nnunet":
        return lambda _: weights
    total = torch.zeros_like(image[0])
    for window in place_windows(shape, recipe):
        if not window.flips:
            total[window.box] += weights
    return lambda w: _flip(weights / total[w.moved_across(w.flips, total.shape).box], w.flips)


def _flip(tensor: Tensor, axes: Sequence[int]) -> Tensor:
    return tensor.flip(*axes) if axes else tensor


def _shift_(sums: Tensor, planes: int) -> None:
    """Drops the first planes, in pieces that do not overlap their own destination."""
    for at in range(planes, len(sums), planes):
        piece = sums[at : at + planes]
        sums[at - planes : at - planes + len(piece)] = piece
    sums[-planes:] = 0
