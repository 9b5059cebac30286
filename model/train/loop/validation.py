"""Scores on the validation cases: quick ones on patches, final ones on whole volumes."""

from collections.abc import Iterable
from functools import partial
from statistics import fmean

import numpy as np
import torch

from model.card import ModelCard, Validation
from model.inference.engine import Engine
from model.inference.predict import predict_labels, within_memory
from model.inference.prepare import prepare
from model.kernels.backend import allowing
from model.kernels.selfcheck import Mode
from model.network import BiSegMamba
from model.train.evaluate.metrics import dice
from model.train.loop.loss import one_hot, patch_loss
from model.train.patches.batches import Batch
from model.train.patches.cache import Cache
from model.train.run import IGNORED, Objective


@torch.no_grad()
def score_patches(
    network: BiSegMamba, batches: Iterable[Batch], mode: Mode, objective: Objective
) -> tuple[float, list[float]]:
    """The mean of the finite losses (NaN if none is), and each label's Dice from pooled counts."""
    losses, counts = [], []
    for images, classes in batches:
        with allowing(mode.paths):
            logits = network(images.to(mode.dtype))
        losses.append(patch_loss(logits, classes, objective))
        truth, labelled = one_hot(classes, logits.shape[1])
        predicted = one_hot(logits.argmax(1), logits.shape[1])[0] & labelled
        counts.append(torch.stack([m.sum((0, 2)) for m in (predicted & truth, predicted, truth)]))
    both, in_predicted, in_truth = torch.stack(counts).sum(0)[:, 1:]
    return torch.stack(losses).nanmean().item(), (2 * both / (in_predicted + in_truth)).tolist()


def score_volumes(
    network: BiSegMamba, card: ModelCard, cache: Cache, cases: Iterable[str], device: torch.device
) -> Validation:
    """Mean Dice on each case's own grid, predicted exactly as it would be when served."""
    groups = card.class_groups
    engine = Engine(network.eval(), card.recipe.window, device)

    def score(case: str, store: torch.device) -> list[float | None]:
        channels, truth, spacing_mm = cache.original(case)
        prepared = prepare(list(channels), spacing_mm, card.recipe, store)
        predicted = predict_labels(engine, prepared, card.recipe).labels * (truth != IGNORED)
        return [dice(np.isin(predicted, m), np.isin(truth, m)) for m in groups.values()]

    scores = [within_memory(engine, partial(score, case)) for case in cases]
    defined = ([one for one in row if one is not None] for row in zip(*scores, strict=True))
    means = [round(fmean(row), 4) if row else None for row in defined]
    return Validation(cases=len(scores), dice=dict(zip(groups, means, strict=True)))
