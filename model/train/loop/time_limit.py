"""Sharing `--minutes` between preparing, training and the final scoring."""

from collections.abc import Iterator
from math import inf
from time import monotonic

from model.inference.windows import place_windows
from model.train.patches.cache import Cache
from model.train.run import Plan

FORWARD_SHARE = 0.35  # of a step's time for each of its windows
LEAST_TRAINING_SHARE = 0.5  # however long preparing takes
MOST_SCORING_SHARE = 0.15  # no further case is scored after that


def scoring_steps(plan: Plan, cache: Cache) -> float:
    """How many training steps take as long as scoring every validation volume."""
    shapes = (cache.classes(case).shape for case in plan.validation)
    windows = sum(len(place_windows(shape, plan.card.recipe)) for shape in shapes)
    return windows / plan.batch * FORWARD_SHARE


def training_seconds(minutes: float, setup_seconds: float, scoring_seconds: float) -> float:
    total = minutes * 60
    scoring_seconds = min(scoring_seconds, total * MOST_SCORING_SHARE)
    return max(total - setup_seconds - scoring_seconds, total * LEAST_TRAINING_SHARE)


def cases_in_time(plan: Plan) -> Iterator[str]:
    """The validation cases, for as long as there is time to score them, and at least one."""
    deadline = monotonic() + (plan.schedule.minutes or inf) * 60 * MOST_SCORING_SHARE
    for case in plan.validation:
        yield case
        if monotonic() > deadline:
            return
