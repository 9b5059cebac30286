"""Scores on the validation cases: quick ones on patches, final ones on whole volumes."""

from collections.abc import Iterable, Sequence
from functools import partial

import torch

from model.card import ModelCard
from model.inference.engine import Engine
from model.inference.predict import predict_sparsely, within_memory
from model.inference.prepare import prepare
from model.kernels.backend import allowing
from model.kernels.selfcheck import Mode
from model.network import BiSegMamba
from model.train.clean_up import HeldOut, fit_clean_up
from model.train.loop.loss import one_hot, patch_loss
from model.train.patches.batches import Batch
from model.train.patches.cache import Cache
from model.train.run import Objective, Plan

CASES_TO_COUNT_PIECES_IN = 100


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


def predict_volumes(
    network: BiSegMamba, plan: Plan, cache: Cache, cases: Iterable[str], device: torch.device
) -> list[str]:
    """Into the cache, each on its own grid as it would be when served. Returns the cases."""
    recipe, scored = plan.card.recipe, []
    engine = Engine(network.eval(), recipe.window, device)

    def predict(case: str, store: torch.device) -> None:
        channels, _, spacing_mm = cache.original(case)
        prepared = prepare(list(channels), spacing_mm, recipe, store)
        cache.write_predicted(case, predict_sparsely(engine, prepared, recipe).labels)

    for case in cases:
        within_memory(engine, partial(predict, case))
        scored.append(case)
    return scored


def finished_card(plan: Plan, cache: Cache, scored: Sequence[str]) -> ModelCard:
    """With the clean-up and the scores of the cases that were predicted."""
    truths = map(cache.classes, (*plan.validation, *plan.training)[:CASES_TO_COUNT_PIECES_IN])
    return fit_clean_up(plan.card, lambda: (HeldOut(*cache.predicted(c)) for c in scored), truths)
