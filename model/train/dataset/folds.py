"""Gives each case of a cross-validation the fold that holds it out."""

from collections import defaultdict
from collections.abc import Mapping

from model.cases.patients import Patient
from model.console import say
from model.errors import Refused


def assign_folds(
    patients: Mapping[str, Patient], count: int, listed: Mapping[str, int], seed: int
) -> dict[str, int]:
    """Follows the `listed` folds if there are any. A case that they leave out is never held out."""
    if not listed:
        order = sorted(dict.fromkeys(patients.values()), key=lambda one: one.position(seed))
        if len(order) < count:
            raise Refused(f"{count} folds need as many patients, and there are {len(order)}.")
        fold_of = {patient: at % count for at, patient in enumerate(order)}
        return {case: fold_of[patient] for case, patient in patients.items()}

    folds = {case: listed[case] for case in patients if case in listed}
    numbers = sorted(set(folds.values()))
    if len(numbers) != count:
        raise Refused(f"The split file has {len(numbers)} fold(s), but --folds asks for {count}.")
    cases_of = defaultdict(list)
    for case, patient in patients.items():
        cases_of[patient].append(case)
    for cases in cases_of.values():
        if len(set(map(folds.get, cases))) > 1:
            say(f"Warning: {' and '.join(cases)} seem to be one patient, but are in two folds.")
    return {case: numbers.index(number) for case, number in folds.items()}
