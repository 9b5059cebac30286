"""Trains a run's folds, scores each case by the fold that never saw it, and joins the folds."""

from collections.abc import Iterator
from time import monotonic
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from model.atomic import replacing
from model.card import ModelCard
from model.console import bar, say
from model.network.ensemble import ensemble_state
from model.scans.volume import Volume
from model.train.clean_up import HeldOut, cleaned
from model.train.evaluate.conventions import RULES
from model.train.evaluate.output import save_evaluation
from model.train.evaluate.patients import number_patients
from model.train.evaluate.scores import FOREGROUND, Score, evaluation_of, score
from model.train.fitting import fitted, round_to_half
from model.train.loop.validation import finished_card, predict_volumes
from model.train.patches.cache import Cache
from model.train.run import Fold, Plan, Run


def train_folds(run: Run, plan: Plan, device: torch.device, started: float) -> None:
    """Each that is neither done nor being trained by another process."""
    for number in range(len(plan.folds)):
        fold = Fold(run.out, number)
        try:
            claim = FileLock(fold.lock_file).acquire(blocking=False)
        except Timeout:
            continue
        with claim:
            # In this order, since the process that ends the run removes the first weights first.
            if not fold.weights.exists() and run.first_weights.exists():
                _train(fold, plan.of_fold(number), device, started)
                started = monotonic()


def all_trained(run: Run, plan: Plan) -> bool:
    return all(Fold(run.out, number).weights.exists() for number in range(len(plan.folds)))


def join_folds(run: Run, plan: Plan) -> tuple[ModelCard, dict[str, NDArray[Any]]]:
    """The ensemble's card and weights. It also writes the evaluation of the held-out cases."""
    cache, cases = Cache(run.cache), sorted(plan.held_out)
    card = finished_card(plan, cache, cases)
    patients = number_patients(cases, run.split_file, [])
    with bar("Scoring", len(cases)) as scoring:
        scores = [one for case in scoring.through(cases) for one in _scores(card, cache, case)]
    labels = list(card.labels.values())
    evaluation = evaluation_of(scores, labels, patients, "default", synthetic=card.synthetic)
    save_evaluation(evaluation, run.cross_validation)
    say(f"The scores of the cross-validation are in {run.cross_validation}")
    members = [load_file(Fold(run.out, number).weights) for number in range(len(plan.folds))]
    return card.model_copy(update={"members": len(members)}), ensemble_state(members)


def _train(fold: Fold, plan: Plan, device: torch.device, started: float) -> None:
    say(f"Fold {fold.number}: {len(plan.training)} cases, and {len(plan.validation)} held out")
    fold.folder.mkdir(exist_ok=True)
    network = fitted(fold, plan, device, started)
    state = round_to_half(network)
    with bar("Predicting", len(plan.validation)) as shown:
        predict_volumes(network, plan, Cache(fold.cache), shown.through(plan.validation), device)
    with replacing(fold.weights) as draft:
        save_file({key: np.asarray(value, order="C") for key, value in state.items()}, draft)
    fold.checkpoint.unlink(missing_ok=True)


def _scores(card: ModelCard, cache: Cache, case: str) -> Iterator[Score]:
    held_out = HeldOut(*cache.predicted(case))
    masks = cleaned(card, held_out)
    grid = Volume(masks[1], np.diag([*held_out.spacing_mm[::-1], 1]))
    groups = card.class_groups
    groups.setdefault(FOREGROUND, list(range(1, len(card.labels) + 1)))
    for name, classes in groups.items():
        predicted, true = (np.isin(mask, classes) for mask in masks)
        yield score(case, name, predicted, true, grid, RULES["default"])
