"""Voxels in, labels out."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import torch

from model.errors import Refused
from model.inference.prepare import Prepared
from model.inference.recipe import Recipe
from model.inference.restore import Prediction, restore
from model.inference.sliding import Progress, WindowRunner, slide

if TYPE_CHECKING:
    from model.inference.engine import Engine

T = TypeVar("T")

log = logging.getLogger(__name__)


class OutOfMemory(Refused):
    code = "out_of_memory"


def predict_labels(
    engine: WindowRunner,
    prepared: Prepared,
    recipe: Recipe,
    progress: Progress | None = None,
    groups: Sequence[Sequence[int]] = (),
) -> Prediction:
    """Blends on the device that holds `prepared`, which need not be the engine's.

    `progress` hears the share of windows done. Each group of classes gets a range.
    """
    slabs = slide(engine, prepared.image, recipe, progress)
    logits = recipe.windowing == "monai"
    return restore(slabs, prepared.grid, prepared.image.device, logits=logits, groups=groups)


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
