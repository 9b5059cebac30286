"""What shows only once every case has been read: unknown values, and cases unlike the rest."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from model.train.dataset.cases import Case, Problem
from model.train.dataset.fingerprint import Fingerprint
from model.train.dataset.meaning import Meaning

CASES_TO_COMPARE = 5  # fewer say nothing of what is usual
OUTLYING_FACTOR = 3  # a volume must be this far from the median, and also
OUTLYING_DEVIATIONS = 4  # this many robust standard deviations, on a log scale
USUAL_SHARE = 0.9
CT_SHARE = 0.75  # the AMOS download has one MRI for every five CTs


def check_cases(
    cases: Sequence[Case], fingerprints: Mapping[str, Fingerprint], meaning: Meaning
) -> Iterator[Problem]:
    read = {case: fingerprints[case.name] for case in cases if case.name in fingerprints}
    known = ", ".join(f"{value} {name}" for value, name in sorted(meaning.names.items()))
    modalities = Counter(one.modality for one in read.values() if one.modality)
    mostly_ct = sum(one.has_air[0] for one in read.values()) >= CT_SHARE * len(read)
    for case, one in read.items():
        if unknown := sorted(one.labels.keys() - meaning.names.keys()):
            values = ", ".join(map(str, unknown[:10]))
            yield Problem(case.label, f"Unknown value {values}; the labels are {known}.")
        if one.modality and one.modality != (usual := modalities.most_common(1)[0][0]):
            yield Problem(case.images[0], f"It is {one.modality}, but most cases are {usual}.")
        elif mostly_ct and not one.has_air[0]:
            text = "Unlike most cases it has no air near -1000, so it may not be CT in HU."
            yield Problem(case.images[0], text, fatal=False)
    for value, name in meaning.names.items():
        volumes_ml = {
            c: one.labels[value].volume_ml for c, one in read.items() if value in one.labels
        }
        yield from _outlying(name, volumes_ml)
        if len(volumes_ml) >= max(CASES_TO_COMPARE, USUAL_SHARE * len(read)):
            for case in read.keys() - volumes_ml.keys():
                yield Problem(case.label, f"It has no {name}, unlike most cases.", fatal=False)
        if len(volumes_ml) == 1 and len(read) >= CASES_TO_COMPARE:
            yield Problem(next(iter(volumes_ml)).label, f"No other case has {name}.", fatal=False)


def _outlying(name: str, volumes_ml: Mapping[Case, float]) -> Iterator[Problem]:
    if len(volumes_ml) < CASES_TO_COMPARE:
        return
    logs = np.log(list(volumes_ml.values()))
    distances = np.abs(logs - np.median(logs))
    limit = max(np.log(OUTLYING_FACTOR), OUTLYING_DEVIATIONS * 1.4826 * np.median(distances))
    for (case, volume_ml), distance in zip(volumes_ml.items(), distances, strict=True):
        if distance > limit:
            usual = f"the median is {np.exp(np.median(logs)):.3g} mL"
            text = f"Outlying volume: {name} is {volume_ml:.3g} mL, and {usual}."
            yield Problem(case.label, text, fatal=False)
