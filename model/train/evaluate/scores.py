"""evaluation.json: a score for each case and label, and each label's summary over the cases."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, pstdev
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from model import __version__
from model.scans.volume import Volume
from model.train.evaluate import metrics, statistics
from model.train.evaluate.carotid.agreement import Agreement
from model.train.evaluate.conventions import RULES, SURFACE_TOLERANCE_MM, Convention, Rules
from model.train.evaluate.metrics import Mask

FOREGROUND = "foreground"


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
    surface_dice: float | None
    patient: int = 0  # a number that a patient's cases share


class Spread(BaseModel):
    mean: float
    sd: float  # of the population, as in the paper's tables
    cases: int
    ci_low: float | None  # the mean's 95 % interval
    ci_high: float | None


class Summary(BaseModel):
    """A spread is None where no case has that score."""

    dice: Spread | None
    surface_dice: Spread | None
    hd95: Spread | None
    volume_error_ml: Spread | None
    absolute_volume_error_percent: Spread | None
    both_empty: int
    missed: int  # cases where only the prediction is empty
    spurious: int  # cases where only the true mask is empty
    true_lesions: int
    detected_lesions: int
    false_positives_per_scan: float


class Difference(BaseModel):
    """One score of one label, over the cases in which both models have it."""

    label: str
    score: str
    cases: int
    unpaired: int  # cases in which only one model has the score
    mean: float | None
    other_mean: float | None
    difference: statistics.Estimate  # this model's score minus the other's
    p_value: float | None


class Evaluation(BaseModel):
    format: Literal[1] = 1
    software_version: str = __version__
    convention: Convention
    rules: Rules
    surface_tolerance_mm: float = SURFACE_TOLERANCE_MM
    synthetic: bool  # the model or the true masks are, so the scores say nothing about patients
    mean_dice: float | None  # over the labels' means, without regions and foreground
    mean_dice_ci: tuple[float, float] | None = None
    summary: dict[str, Summary]
    warnings: list[str] = []
    scores: list[Score]
    comparison: list[Difference] = []
    carotid: Agreement | None = None


def score(
    case: str,
    label: str,
    predicted: Mask,
    true: Mask,
    grid: Volume,
    rules: Rules,
    tolerance_mm: float = SURFACE_TOLERANCE_MM,
) -> Score:
    predicted_ml, true_ml = (np.count_nonzero(mask) * grid.voxel_ml for mask in (predicted, true))
    if predicted_ml and true_ml:
        distances = metrics.surface_distances(predicted, true, grid.spacing_zyx_mm)
        surface = metrics.surface_dice(distances, tolerance_mm)
        if rules.hd95_unit == "voxels":
            distances = metrics.surface_distances(predicted, true, (1, 1, 1))
        overlap, distance = metrics.dice(predicted, true), metrics.hd95(distances)
    elif predicted_ml or true_ml:
        overlap, surface, distance = 0, 0, rules.one_empty_hd95
    else:
        overlap = surface = rules.both_empty_dice
        distance = rules.both_empty_hd95
    lesions = metrics.count_lesions(predicted, true)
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
        surface_dice=surface,
    )


def evaluation_of(
    scores: list[Score],
    labels: Sequence[str],
    patients: Mapping[str, int],
    convention: Convention,
    **fields: Any,
) -> Evaluation:
    """Every case has a score for each name. Those of `labels` count towards the mean Dice."""
    by_name: dict[str, list[Score]] = {}
    for one in scores:
        one.patient = patients[one.case]
        by_name.setdefault(one.label, []).append(one)
    mean = mean_dice([by_name[name] for name in labels])
    low, high = mean.ci_low, mean.ci_high
    return Evaluation(
        convention=convention,
        rules=RULES[convention],
        mean_dice=mean.value,
        mean_dice_ci=None if low is None or high is None else (low, high),
        summary={name: summarise(own) for name, own in by_name.items()},
        scores=scores,
        **fields,
    )


def summarise(scores: Sequence[Score]) -> Summary:
    """Of one label's scores."""
    return Summary(
        dice=_spread(scores, lambda s: s.dice),
        surface_dice=_spread(scores, lambda s: s.surface_dice),
        hd95=_spread(scores, lambda s: s.hd95),
        volume_error_ml=_spread(scores, lambda s: s.volume_error_ml),
        absolute_volume_error_percent=_spread(
            scores, lambda s: s.volume_error_percent and abs(s.volume_error_percent)
        ),
        both_empty=sum(s.predicted_ml == s.true_ml == 0 for s in scores),
        missed=sum(s.predicted_ml == 0 < s.true_ml for s in scores),
        spurious=sum(s.true_ml == 0 < s.predicted_ml for s in scores),
        true_lesions=sum(s.true_lesions for s in scores),
        detected_lesions=sum(s.detected_lesions for s in scores),
        false_positives_per_scan=fmean(s.false_positives for s in scores),
    )


def mean_dice(by_label: Sequence[Sequence[Score]]) -> statistics.Estimate:
    """The mean of the labels' means. Each label has the same cases, in the same order."""
    scored = [scores for scores in by_label if any(s.dice is not None for s in scores)]
    if not scored:
        return statistics.Estimate()
    table = np.array([[s.dice for s in scores] for scores in scored], float)
    return statistics.mean(table.T, [s.patient for s in scored[0]])


def _spread(scores: Sequence[Score], value_of: Callable[[Score], float | None]) -> Spread | None:
    defined = [(value, s.patient) for s in scores if (value := value_of(s)) is not None]
    if not defined:
        return None
    values, patients = zip(*defined, strict=True)
    interval = statistics.mean(values, patients).model_dump(exclude={"value"})
    return Spread(mean=fmean(values), sd=pstdev(values), cases=len(values), **interval)
