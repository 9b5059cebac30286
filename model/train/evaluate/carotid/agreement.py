"""From each side's predicted and reference values to the statistics of their agreement."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from model.report.carotid.schema import Grade
from model.train.evaluate import statistics
from model.train.evaluate.statistics import Estimate

SIDES = ("left", "right")
STENOSIS = "stenosis_nascet_percent"
MEASUREMENTS = (
    STENOSIS,
    "min_lumen_diameter_mm",
    "reference_diameter_mm",
    "min_lumen_area_mm2",
    "max_plaque_thickness_mm",
    "plaque_volume_ml",
    "calcified_volume_ml",
    "lumen_volume_near_bifurcation_ml",
)
# A reader's percentage does not tell "none" from "mild", so they are one class.
_CLASSES: dict[Grade, int] = {"none": 0, "mild": 0, "moderate": 1, "severe": 2}
_FIRST_CLASS_FROM_PERCENT = {50: 1, 70: 2}


class Values(BaseModel):
    """What one source says of one carotid. A value that it does not give is absent."""

    measured: dict[str, float] = {}
    grade: Grade | None = None
    why_no_stenosis: str | None = None


class SidePair(BaseModel):
    case: str
    side: str
    patient: int
    predicted: Values
    reference: Values


class Counts(BaseModel):
    """They add up to all the sides."""

    pairs: int
    withheld: int  # only the reference has a value
    no_reference: int  # only the prediction has one
    neither: int


class Measurement(Counts):
    bias: Estimate  # predicted minus reference
    lower_limit: Estimate
    upper_limit: Estimate
    icc: Estimate


class Grades(Counts):
    table: list[list[int]]  # [reference][predicted]: under 50 %, 50 to 69 %, from 70 %
    weighted_kappa: Estimate


class Detection(BaseModel):
    """Of a stenosis of at least some percentage."""

    true_positives: int
    false_negatives: int
    withheld_positives: int
    true_negatives: int
    false_positives: int
    withheld_negatives: int
    sensitivity: Estimate
    specificity: Estimate
    sensitivity_with_withheld: Estimate  # which count as wrong
    specificity_with_withheld: Estimate


class Agreement(BaseModel):
    reference: Literal["true masks", "reader"]
    measurements: dict[str, Measurement]  # those that the reference gives for some side
    grades: Grades
    detection: dict[int, Detection]  # by percentage
    sides: list[SidePair]


Sides = dict[tuple[str, str], Values]  # by case and side


def agreement(
    predicted: Sides,
    reference: Sides,
    patients: Mapping[str, int],
    source: Literal["true masks", "reader"],
) -> Agreement:
    """Every side of the reference counts, whether or not it was predicted."""
    absent = Values(why_no_stenosis="The case has no result.")
    sides = [
        SidePair(
            case=case,
            side=side,
            patient=patients[case],
            predicted=predicted.get((case, side), absent),
            reference=values,
        )
        for (case, side), values in reference.items()
    ]
    given = [name for name in MEASUREMENTS if any(name in s.reference.measured for s in sides)]
    return Agreement(
        reference=source,
        measurements={name: _measurement(sides, name) for name in given},
        grades=_grades(sides),
        detection={at: _detection(sides, first) for at, first in _FIRST_CLASS_FROM_PERCENT.items()},
        sides=sides,
    )


def paired(sides: Sequence[SidePair], name: str) -> list[tuple[float, float, int]]:
    """The predicted value, the reference and the patient of each side that has both."""
    return [
        (side.predicted.measured[name], side.reference.measured[name], side.patient)
        for side in sides
        if name in side.predicted.measured and name in side.reference.measured
    ]


def _counts(present: list[tuple[bool, bool]]) -> dict[str, int]:
    return {
        "pairs": present.count((True, True)),
        "withheld": present.count((False, True)),
        "no_reference": present.count((True, False)),
        "neither": present.count((False, False)),
    }


def _measurement(sides: Sequence[SidePair], name: str) -> Measurement:
    pairs = paired(sides, name)
    values, patients = np.reshape([p[:2] for p in pairs], (-1, 2)), [p[2] for p in pairs]
    errors = values[:, 0] - values[:, 1]
    return Measurement(
        **_counts([(name in s.predicted.measured, name in s.reference.measured) for s in sides]),
        bias=statistics.mean(errors, patients),
        lower_limit=statistics.limit_of_agreement(errors, patients, -1),
        upper_limit=statistics.limit_of_agreement(errors, patients, 1),
        icc=statistics.icc(values, patients),
    )


def _grades(sides: Sequence[SidePair]) -> Grades:
    pairs, patients = [], []
    for side in sides:
        if side.reference.grade and side.predicted.grade:
            pairs.append((_CLASSES[side.reference.grade], _CLASSES[side.predicted.grade]))
            patients.append(side.patient)
    return Grades(
        **_counts([(bool(s.predicted.grade), bool(s.reference.grade)) for s in sides]),
        table=[[pairs.count((row, column)) for column in range(3)] for row in range(3)],
        weighted_kappa=statistics.weighted_kappa(pairs, 3, patients),
    )


def _detection(sides: Sequence[SidePair], first_class: int) -> Detection:
    def is_positive(values: Values) -> bool | None:
        return _CLASSES[values.grade] >= first_class if values.grade else None

    calls = [(is_positive(s.reference), is_positive(s.predicted)) for s in sides]

    def share_right(truth: bool, *, with_withheld: bool) -> Estimate:
        counted = [
            (said == truth, side.patient)
            for (true, said), side in zip(calls, sides, strict=True)
            if true == truth and (with_withheld or said is not None)
        ]
        return statistics.proportion([hit for hit, _ in counted], [who for _, who in counted])

    return Detection(
        true_positives=calls.count((True, True)),
        false_negatives=calls.count((True, False)),
        withheld_positives=calls.count((True, None)),
        true_negatives=calls.count((False, False)),
        false_positives=calls.count((False, True)),
        withheld_negatives=calls.count((False, None)),
        sensitivity=share_right(True, with_withheld=False),
        specificity=share_right(False, with_withheld=False),
        sensitivity_with_withheld=share_right(True, with_withheld=True),
        specificity_with_withheld=share_right(False, with_withheld=True),
    )
