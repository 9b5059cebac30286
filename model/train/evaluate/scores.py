"""evaluation.json: a score for each case and label, and each label's summary over the cases."""

from collections.abc import Iterable, Sequence
from statistics import fmean, pstdev
from typing import Literal

import numpy as np
from pydantic import BaseModel

from model.scans.volume import Volume
from model.train.evaluate.conventions import Convention, Rules
from model.train.evaluate.metrics import Mask, count_lesions, dice, hd95


class Score(BaseModel):
    case: str
    label: str
    dice: float | None
    hd95: float | None
    predicted_ml: float
    true_ml: float
    volume_error_ml: float  # predicted minus true
    volume_error_percent: float | None  # of the true volume
    true_lesions: int
    detected_lesions: int
    false_positives: int


class Spread(BaseModel):
    mean: float
    sd: float  # of the population, as in the paper's tables
    cases: int


class Summary(BaseModel):
    """A spread is None where no case has that score."""

    dice: Spread | None
    hd95: Spread | None
    volume_error_ml: Spread | None
    absolute_volume_error_percent: Spread | None
    both_empty: int
    missed: int  # cases where only the prediction is empty
    spurious: int  # cases where only the true mask is empty
    true_lesions: int
    detected_lesions: int
    false_positives_per_scan: float


class Evaluation(BaseModel):
    format: Literal[1] = 1
    convention: Convention
    rules: Rules
    synthetic: bool  # the model or the true masks are, so the scores say nothing about patients
    mean_dice: float | None  # over the labels' means, without regions and foreground
    summary: dict[str, Summary]
    warnings: list[str]
    scores: list[Score]


def score(case: str, label: str, predicted: Mask, true: Mask, grid: Volume, rules: Rules) -> Score:
    predicted_ml, true_ml = (np.count_nonzero(mask) * grid.voxel_ml for mask in (predicted, true))
    if predicted_ml and true_ml:
        spacing = grid.spacing_zyx_mm if rules.hd95_unit == "mm" else (1.0, 1.0, 1.0)
        overlap, distance = dice(predicted, true), hd95(predicted, true, spacing)
    elif predicted_ml or true_ml:
        overlap, distance = 0, rules.one_empty_hd95
    else:
        overlap, distance = rules.both_empty_dice, rules.both_empty_hd95
    lesions = count_lesions(predicted, true)
    return Score(
        case=case,
        label=label,
        dice=overlap,
        hd95=distance,
        predicted_ml=predicted_ml,
        true_ml=true_ml,
        volume_error_ml=predicted_ml - true_ml,
        volume_error_percent=100 * (predicted_ml / true_ml - 1) if true_ml else None,
        true_lesions=lesions.true,
        detected_lesions=lesions.detected,
        false_positives=lesions.false_positives,
    )


def summarise(scores: Sequence[Score]) -> Summary:
    """Of one label's scores."""
    percents = (s.volume_error_percent for s in scores)
    return Summary(
        dice=spread(s.dice for s in scores),
        hd95=spread(s.hd95 for s in scores),
        volume_error_ml=spread(s.volume_error_ml for s in scores),
        absolute_volume_error_percent=spread(abs(p) for p in percents if p is not None),
        both_empty=sum(s.predicted_ml == s.true_ml == 0 for s in scores),
        missed=sum(s.predicted_ml == 0 < s.true_ml for s in scores),
        spurious=sum(s.true_ml == 0 < s.predicted_ml for s in scores),
        true_lesions=sum(s.true_lesions for s in scores),
        detected_lesions=sum(s.detected_lesions for s in scores),
        false_positives_per_scan=fmean(s.false_positives for s in scores),
    )


def spread(values: Iterable[float | None]) -> Spread | None:
    defined = [value for value in values if value is not None]
    return Spread(mean=fmean(defined), sd=pstdev(defined), cases=len(defined)) if defined else None
