"""Voxels in, labels out."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import torch

from model.errors import Refused
from model.inference.prepare import Prepared
from model.inference.recipe import Recipe
from model.inference.restore import Prediction, nothing_found, restore
from model.inference.search import Guide, search
from model.inference.sliding import Progress, Selection, WindowRunner, part_of, slide

if TYPE_CHECKING:
    from model.inference.engine import Engine

T = TypeVar("T")

_SEARCH_SHARE = 0.9  # of the progress shown, since the search runs most windows itself

log = logging.getLogger(__name__)


class OutOfMemory(Refused):
    code = "out_of_memory"


def predict_labels(
    engine: WindowRunner,
    prepared: Prepared,
    recipe: Recipe,
    progress: Progress | None = None,
    groups: Sequence[Sequence[int]] = (),
    selection: Selection | None = None,
) -> Prediction:
    """Blends on the device that holds `prepared`, which need not be the engine's.

    `progress` hears the share of windows done. Each group of classes gets a range. Without a
    `selection`, every window is run.
    """
    image, grid, logits = prepared.image, prepared.grid, recipe.windowing == "monai"
    if selection and not selection.windows:
        return nothing_found(grid, groups)
    box = selection.box(grid.shape, recipe) if selection else None
    slabs = slide(engine, image, recipe, progress, selection)
    return restore(slabs, grid, image.device, logits=logits, groups=groups, box=box)


def predict_sparsely(
    engine: WindowRunner,
    prepared: Prepared,
    recipe: Recipe,
    progress: Progress | None = None,
    groups: Sequence[Sequence[int]] = (),
    guide: Guide | None = None,
) -> Prediction:
    """Runs only the windows that matter."""
    selection = search(engine, prepared.image, recipe, guide, part_of(progress, 0, _SEARCH_SHARE))
    rest = part_of(progress, _SEARCH_SHARE, 1)
    return predict_labels(engine, prepared, recipe, rest, groups, selection)


def within_memory(engine: "Engine", work: Callable[[torch.device], T]) -> T:
    """Runs `work`, telling it where to keep the volume, and retries with less GPU memory.

    First the engine shrinks. When it no longer can, the volume stays on the host.
    """
    store = engine.device
    while True:
        try:
            return work(store)
        except torch.OutOfMemoryError:
            pass  # The traceback holds the attempt's tensors, so leave this block to free them.
        torch.cuda.empty_cache()
        if not engine.shrink():
            if store.type == "cpu":
                raise OutOfMemory("The GPU has too little free memory for one of the windows.")
            store = torch.device("cpu")
        log.warning(
            "Out of GPU memory; retrying with batch %d, blending on %s", engine.batch, store
        )
