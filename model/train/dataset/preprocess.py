"""Fills the cache with each case, prepared by the functions that will prepare a served scan."""

from collections.abc import Callable, Sequence
from threading import Lock

import numpy as np
import torch
from numpy.typing import NDArray

from model.cases.case import Case
from model.inference.prepare import prepare, prepare_labels
from model.labels import LabelScheme
from model.scans.labels import read_labels
from model.scans.parallel import for_each
from model.train.dataset.load import Dataset
from model.train.patches.cache import Cache
from model.train.run import IGNORED, Plan


def fill_cache(
    cache: Cache,
    dataset: Dataset,
    cases: Sequence[Case],
    plan: Plan,
    device: torch.device,
    advance: Callable[[], None],
) -> None:
    recipe, class_of, one_at_a_time = plan.card.recipe, _classes(dataset.scheme), Lock()
    held_out = plan.held_out

    def store(case: Case) -> None:
        scan = dataset.channels.read(case, plan.card.channels[0].modality)
        reorientation, channels, spacing_mm = scan.reoriented(recipe.orientation)
        values = read_labels(dataset.masks[case.id], scan, dataset.scheme).voxels
        classes = reorientation.apply(class_of[values])
        if case.id in held_out:
            cache.write_original(case.id, channels, classes, spacing_mm)
        with one_at_a_time:  # threads overlap their reading, but one volume fills a device
            prepared = prepare(channels, spacing_mm, recipe, device)
            resampled = prepare_labels(classes, prepared).cpu().numpy()
            image = prepared.image.half().cpu().numpy()
            del prepared
        cache.write(case.id, image, resampled)
        advance()

    for_each(store, cases)


def _classes(scheme: LabelScheme) -> NDArray[np.uint8]:
    """The network's class index for each value that a mask can hold."""
    order = [name.casefold() for name in scheme.labels.values()]
    table = np.zeros(2**16, np.uint8)
    for value, name in scheme.names.items():
        table[value] = order.index(name.casefold()) + 1
    if scheme.ignored:
        table[scheme.ignored] = IGNORED
    return table
