"""Chooses a model's clean-up on held-out cases, as nnU-Net does, and scores the result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from model.card import CleanUp, ModelCard, Validation
from model.clean_up.masks import clean
from model.clean_up.pieces import all_but_largest
from model.inference.restore import Prediction
from model.scans.boxes import box_around
from model.train.evaluate.metrics import dice
from model.train.run import IGNORED

Classes = NDArray[np.uint8]
Scores = dict[str, float | None]

# A structure is whole in a case if its lesser pieces hold under this share of it, and may be
# reduced to its largest piece if it is whole in this share of the cases.
_LESSER_SHARE, _WHOLE_SHARE = 0.02, 0.95
_HARMLESS_LOSS = 0.005  # of Dice


@dataclass(frozen=True, eq=False)
class HeldOut:
    predicted: Classes
    truth: Classes
    spacing_mm: tuple[float, float, float]


def fit_clean_up(
    card: ModelCard, held_out: Callable[[], Iterable[HeldOut]], truths: Iterable[Classes]
) -> ModelCard:
    """The card with its clean-up and its validation scores.

    Only what the `truths` show to be one piece is ever reduced to one. A few held-out cases would
    not reveal that a patient can have two tumours.
    """
    labels = [name for _, name in sorted(card.labels.items())]
    chosen = CleanUp()
    scores, cases = _mean_dice(card, chosen, held_out())

    def gains(trial: CleanUp) -> tuple[Scores, dict[str, float]]:
        after = _mean_dice(card, trial, held_out())[0]
        return after, {name: (after[name] or 0) - (scores[name] or 0) for name in labels}

    if card.is_carotid:  # unless it harms, as it may where the vessels are not carotids
        after, gain = gains(trial := CleanUp(arteries=True))
        if min(gain.values()) > -_HARMLESS_LOSS:
            chosen, scores = trial, after
    elif cases:
        foreground_whole, *whole = _usually_whole(truths, len(labels))
        if foreground_whole and len(labels) > 1:
            after, gain = gains(trial := CleanUp(largest_foreground=True))
            if min(gain.values()) >= 0 < max(gain.values()):
                chosen, scores = trial, after
        if candidates := tuple(name for name, one in zip(labels, whole, strict=True) if one):
            gain = gains(chosen.model_copy(update={"largest": candidates}))[1]
            if improved := tuple(name for name in candidates if gain[name] > 0):
                chosen = chosen.model_copy(update={"largest": improved})
                scores = gains(chosen)[0]
    rounded = {name: score and round(score, 4) for name, score in scores.items()}
    validation = Validation(cases=cases, dice=rounded) if cases else None
    return card.model_copy(update={"clean_up": chosen, "validation": validation})


def cleaned(card: ModelCard, case: HeldOut) -> tuple[Classes, Classes]:
    """The prediction after the card's clean-up, and the truth, cropped to what either labels."""
    labels = case.predicted.copy()
    clean(Prediction(labels, np.zeros(labels.shape, np.uint8), []), card, case.spacing_mm)
    box = box_around([labels, case.truth]) or (slice(1),) * 3
    truth = case.truth[box]
    return labels[box] * (truth != IGNORED), truth


def _mean_dice(card: ModelCard, clean_up: CleanUp, cases: Iterable[HeldOut]) -> tuple[Scores, int]:
    card, groups = card.model_copy(update={"clean_up": clean_up}), card.class_groups
    rows = []
    for case in cases:
        predicted, truth = cleaned(card, case)
        rows.append({n: dice(np.isin(predicted, g), np.isin(truth, g)) for n, g in groups.items()})
    defined = {name: [s for row in rows if (s := row[name]) is not None] for name in groups}
    return {name: fmean(each) if each else None for name, each in defined.items()}, len(rows)


def _usually_whole(truths: Iterable[Classes], labels: int) -> Sequence[bool]:
    """For the foreground, and then for each label."""
    whole: list[list[bool]] = [[] for _ in range(labels + 1)]
    for truth in truths:
        for value, seen in enumerate(whole):
            mask = truth == value if value else (truth != 0) & (truth != IGNORED)
            if box := box_around([mask]):
                seen.append(all_but_largest(mask[box]).sum() < _LESSER_SHARE * mask[box].sum())
    return [bool(seen) and fmean(seen) >= _WHOLE_SHARE for seen in whole]
