"""The sliding window. It holds one window's depth of the volume, and hands on finished slabs."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from model.inference.recipe import Recipe
from model.inference.resample import planes_per_slab
from model.inference.windows import Window, gaussian, margins, mirror_box, mirrorings, place_windows
from model.kernels.blend import blend

Progress = Callable[[float], None]


class WindowRunner(Protocol):
    """Up to `batch` windows [n, C, D, H, W] in, logits [n, D, H, W, classes] out."""

    @property
    def batch(self) -> int: ...
    @property
    def device(self) -> torch.device: ...
    def __call__(self, windows: Tensor, /) -> Tensor: ...


def slide(
    engine: WindowRunner, image: Tensor, recipe: Recipe, progress: Progress | None = None
) -> Iterator[Tensor]:
    """Consecutive slabs [classes, z, Y, X] of the blended result, on the device of `image`.

    They hold probabilities, or logits under MONAI's windowing.
    """
    shape = image.shape[1:]
    margin = margins(shape, recipe)
    if any(margin):
        image = pad(image, [width for width in reversed(margin) for _ in range(2)])
    windows = place_windows(shape, recipe)
    softmax = recipe.windowing == "nnunet"
    weigh = _weigher(windows, recipe, image)

    def finish(sums: Tensor, top: int, bottom: int) -> Iterator[Tensor]:
        """The padded volume's planes from `top` to `bottom`, with which `sums` begins."""
        z, y, x = (slice(at, at + side) for at, side in zip(margin, shape, strict=True))
        first, last = max(top, z.start), min(bottom, z.stop)
        step = planes_per_slab(sums[0].numel(), sums.device)
        for at in range(first, last, step):
            slab = sums[at - top : min(at + step, last) - top, y, x].movedim(-1, 0)
            slab = slab.clone(memory_format=torch.contiguous_format)
            # Probabilities add up to one, so their weighted sums add up to the total weight.
            yield slab.div_(slab.sum(0)) if softmax else slab

    sums, top = None, 0
    for window, logits in _run(engine, image, windows, progress):
        if sums is None:
            sums = image.new_zeros((recipe.window[0], *image.shape[2:], logits.shape[-1]))
        z, y, x = window.corner
        if z > top:
            yield from finish(sums, top, z)
            _shift_(sums, z - top)
            top = z
        with torch.cuda.device_of(sums):  # Triton launches on the current GPU, whatever it is given
            blend(logits, weigh(window), sums, (0, y, x), softmax)
    assert sums is not None
    yield from finish(sums, top, top + len(sums))


def _run(
    engine: WindowRunner, image: Tensor, windows: Sequence[Window], progress: Progress | None
) -> Iterator[tuple[Window, Tensor]]:
    """Each window with its logits [D, H, W, classes], which are valid until the next."""
    done = 0
    while done < len(windows):
        batch = windows[done : done + engine.batch]
        inputs = [_flip(image[:, *w.box], [axis + 1 for axis in w.flips]) for w in batch]
        outputs = engine(torch.stack(inputs).to(engine.device)).to(image.device)
        for window, logits in zip(batch, outputs, strict=True):
            yield window, _flip(logits, window.flips)
        done += len(batch)
        if progress:
            progress(done / len(windows))


def _weigher(
    windows: Sequence[Window], recipe: Recipe, image: Tensor
) -> Callable[[Window], Tensor]:
    """Logits do not carry their total weight, so theirs are scaled to add up to one."""
    weights = gaussian(recipe, image.device)
    if recipe.windowing == "nnunet":
        return lambda _: weights
    total = torch.zeros_like(image[0])
    for window in windows:
        if not window.flips:
            total[window.box].add_(weights, alpha=len(mirrorings(recipe)))
    return lambda w: _flip(weights / total[mirror_box(w.box, w.flips, total.shape)], w.flips)


def _flip(tensor: Tensor, axes: Sequence[int]) -> Tensor:
    return tensor.flip(*axes) if axes else tensor


def _shift_(sums: Tensor, planes: int) -> None:
    """Drops the first planes, in pieces that do not overlap their own destination."""
    for at in range(planes, len(sums), planes):
        piece = sums[at : at + planes]
        sums[at - planes : at - planes + len(piece)] = piece
    sums[-planes:] = 0
