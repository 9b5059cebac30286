"""Two models' scores on the same cases, compared in pairs."""

from collections.abc import Callable

from model.train.evaluate import statistics
from model.train.evaluate.scores import Difference, Evaluation, Score

_SCORES: dict[str, Callable[[Score], float | None]] = {
    "dice": lambda score: score.dice,
    "surface_dice": lambda score: score.surface_dice,
    "hd95": lambda score: score.hd95,
    "absolute_volume_error_ml": lambda score: abs(score.volume_error_ml),
}


def compare(first: Evaluation, second: Evaluation) -> list[Difference]:
    """For each label that both have, and each score."""
    others = {(score.case, score.label): score for score in second.scores}
    differences = []
    for label in filter(second.summary.__contains__, first.summary):
        scores = [score for score in first.scores if score.label == label]
        for name, value_of in _SCORES.items():
            every = [(value_of(s), value_of(others[s.case, label]), s.patient) for s in scores]
            both = [(a, b, patient) for a, b, patient in every if a is not None and b is not None]
            gaps, patients = [a - b for a, b, _ in both], [patient for *_, patient in both]
            differences.append(
                Difference(
                    label=label,
                    score=name,
                    cases=len(both),
                    unpaired=sum((a is None) != (b is None) for a, b, _ in every),
                    mean=sum(a for a, _, _ in both) / len(both) if both else None,
                    other_mean=sum(b for _, b, _ in both) / len(both) if both else None,
                    difference=statistics.mean(gaps, patients),
                    p_value=statistics.signed_rank_p(gaps, patients) if both else None,
                )
            )
    return differences
