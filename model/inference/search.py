"""Which windows matter: look once without overlap, then overlap around what was found.

The windows are always among those that an exhaustive run would use, and every one that has a say
about a labelled voxel is run. So the two masks agree wherever the search has been.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from model.inference.recipe import CtNormalisation, Recipe
from model.inference.restore import RANGE_PROBABILITY
from model.inference.sliding import Progress, Selection, WindowRunner, part_of, run_windows
from model.inference.windows import Window, margins, padded, place_windows
from model.scans.boxes import labelled_voxels

FEWEST_TO_SEARCH = 9  # placements; among fewer, each one overlaps nearly all the others
AIR_BELOW_HU = -900
KEPT_BYTES = 2**30  # of logits, which wait until every window is known
_RIM = 8  # a window has next to no weight in this part of its side, at each end
CELL = 2  # voxels along each side of the cells in which findings are noted
_FLAT = 1e-4  # what resampling may add to a constant


@dataclass(frozen=True, eq=False)
class Guide:
    """Where a search starts, and what it follows. Voxels are rows of (z, y, x)."""

    seeds: NDArray[np.intp]
    # Takes all that was found, as the first voxels of cubes of `CELL`, and flags what to follow.
    follows: Callable[[NDArray[np.intp]], NDArray[np.bool_]]


def search(
    engine: WindowRunner,
    image: Tensor,
    recipe: Recipe,
    guide: Guide | None = None,
    progress: Progress | None = None,
) -> Selection:
    """Starts from the guide's seeds, or else from a look at all but air."""
    windows = place_windows(image.shape[1:], recipe)
    plain = [window for window in windows if not window.flips]
    if len(plain) < FEWEST_TO_SEARCH:
        return Selection(windows)
    margin, image = margins(image.shape[1:], recipe), padded(image, recipe)
    state, done = _Search(engine, image, margin, guide), 0.0
    if guide is None:
        tissue = [w for w in _without_overlap(plain) if not _is_air(image[:, *w.box], recipe)]
        done = 0.4
        state.run(tissue, part_of(progress, 0, done), first_look=True)
    wanted = state.around_findings(windows)
    # Once the logits fill their memory, labels are everywhere and the first look has seen them.
    while state.has_room and (ahead := [w for w in wanted if w not in state.logits]):
        start, done = done, done + 0.75 * (1 - done)
        state.run(ahead, part_of(progress, start, done))
        wanted = state.around_findings(windows)
    return Selection(wanted, {w: state.logits[w] for w in wanted if w in state.logits})


class _Search:
    def __init__(
        self, engine: WindowRunner, image: Tensor, margin: Sequence[int], guide: Guide | None
    ) -> None:
        self.engine, self.image, self.margin = engine, image, np.array(margin)
        self.found = np.zeros([-(-side // CELL) for side in image.shape[1:]], bool)
        self.guide = guide
        # A small lesion may be faint in a window that sees it badly, but a guide knows of none.
        self.least_probability = 0.5 if guide else RANGE_PROBABILITY
        self.logits: dict[Window, Tensor] = {}
        self.followed: set[Window] = set()
        self.kept_bytes = 0

    @property
    def has_room(self) -> bool:
        return self.kept_bytes < KEPT_BYTES

    def note(self, voxels: NDArray[np.intp]) -> None:
        """What the network sees in the padding is not in the scan."""
        within = (voxels >= self.margin) & (voxels < self.image.shape[1:] - self.margin)
        self.found[*(voxels[within.all(axis=1)] // CELL).T] = True

    def around_findings(self, windows: Sequence[Window]) -> list[Window]:
        def cells(window: Window) -> tuple[slice, ...]:
            return tuple(slice(s.start // CELL, -(-s.stop // CELL)) for s in self._inner(window))

        found = self.found
        if self.guide:
            seen, found = labelled_voxels(found), np.zeros_like(found)
            found[*seen[self.guide.follows(seen * CELL - self.margin)].T] = True
            found[*((self.guide.seeds + self.margin) // CELL).T] = True
        # What has been run has its say, so no window is ever taken back.
        return [w for w in windows if w in self.followed or found[cells(w)].any()]

    def run(
        self, windows: Sequence[Window], progress: Progress | None, first_look: bool = False
    ) -> None:
        """Only in the first look does a window's rim count, since nothing else has seen it."""
        self.followed.update(() if first_look else windows)
        results = run_windows(self.engine, self.image, windows, progress)
        for window, logits in zip(windows, results, strict=True):
            box = window.box if first_look else self._inner(window)
            start = np.array([span.start for span in box])
            own = (
                slice(s.start - at, s.stop - at) for s, at in zip(box, window.corner, strict=True)
            )
            background = logits[*own].movedim(-1, 0).float().softmax(0)[0]
            possible = (background <= 1 - self.least_probability).nonzero().cpu().numpy()
            self.note(possible + start)
            if not self.has_room and not first_look:
                return
            if self.has_room and (len(possible) or not first_look):
                self.logits[window] = logits.clone()
                self.kept_bytes += logits.nbytes

    def _inner(self, window: Window) -> tuple[slice, ...]:
        """The window without its rim, except at the volume's faces."""
        return tuple(
            slice(
                span.start and span.start + size // _RIM,
                span.stop if span.stop >= side - 1 else span.stop - size // _RIM,
            )
            for span, size, side in zip(window.box, window.size, self.image.shape[1:], strict=True)
        )


def _without_overlap(windows: Sequence[Window]) -> list[Window]:
    """The fewest of the windows that still cover the volume."""
    kept = []
    for axis, size in enumerate(windows[0].size):
        starts = sorted({window.corner[axis] for window in windows})
        chosen = [starts[0]]
        while chosen[-1] < starts[-1]:
            chosen.append(max(at for at in starts if at <= chosen[-1] + size))
        kept.append(set(chosen))
    return [w for w in windows if all(map(set.__contains__, kept, w.corner))]


def _is_air(window: Tensor, recipe: Recipe) -> bool:
    """Whether every channel is constant, as air is once clipped, or is no denser than air."""
    for channel, scheme in zip(window, recipe.normalisation, strict=True):
        low, high = torch.stack(channel.aminmax()).tolist()
        air = (
            (AIR_BELOW_HU - scheme.mean) / scheme.sd if isinstance(scheme, CtNormalisation) else low
        )
        if high - low > _FLAT and high > air:
            return False
    return True
