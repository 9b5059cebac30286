"""What shows only once every case has been read: unknown values, and cases unlike the rest."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from model.cases.case import Case
from model.cases.match import path_of
from model.cases.names import words_of
from model.labels import LabelScheme, describe
from model.scans.labels import MaskFiles
from model.train.dataset.fingerprint import Fingerprint, LabelFingerprint, modality_named
from model.train.dataset.problem import Problem

CASES_TO_COMPARE = 5  # fewer say nothing of what is usual
OUTLYING_FACTOR = 3  # a volume must be this far from the median, and also
OUTLYING_DEVIATIONS = 4  # this many robust standard deviations, on a log scale
USUAL_SHARE = 0.9
CT_SHARE = 0.75  # the AMOS download has one MRI for every five CTs
CLEAR_CONTRAST = 0.5  # of a label with its surroundings, which runs from -1 to 1
OUTLYING_HU = 150
SIDED_SHARE = 0.75  # of the cases, in which two labels lie the same way round
TWIN_VOLUME_RATIO = 2


def check_cases(
    cases: Sequence[Case],
    masks: Mapping[str, MaskFiles],
    fingerprints: Mapping[str, Fingerprint],
    channels: Sequence[str],
    scheme: LabelScheme,
) -> Iterator[Problem]:
    read = [case for case in cases if case.id in fingerprints]
    scans = {case.path: fingerprints[case.id] for case in read}
    labels = {path_of(masks[case.id]): fingerprints[case.id].labels for case in read}
    mostly_air = sum(one.has_air[0] for one in scans.values()) >= CT_SHARE * len(scans)
    is_ct = mostly_air or modality_named(channels[0]) == "CT"
    yield from _unlike_scans(scans, mostly_air, is_ct)
    for path, own in labels.items():
        if unknown := ", ".join(map(str, sorted(own.keys() - scheme.names.keys())[:10])):
            text = f"Unknown value {unknown}; the labels are {describe(scheme.names)}"
            yield Problem(path, f"{text}, unless --labels names others.")
    for value, name in scheme.names.items():
        having = {path: own[value] for path, own in labels.items() if value in own}
        if len(having) >= CASES_TO_COMPARE:
            yield from _outlying(name, having)
        if len(having) >= max(CASES_TO_COMPARE, USUAL_SHARE * len(labels)):
            for path in labels.keys() - having.keys():
                yield Problem(path, f"It has no {name}, unlike most cases.", fatal=False)
        if len(having) == 1 and len(labels) >= CASES_TO_COMPARE:
            yield Problem(next(iter(having)), f"No other case has {name}.", fatal=False)
    yield from _off_anatomy(scheme.names, labels, is_ct)
    yield from _swapped_sides(scheme.names, labels)


def _unlike_scans(
    scans: Mapping[Path, Fingerprint], mostly_air: bool, is_ct: bool
) -> Iterator[Problem]:
    modalities = Counter(one.modality for one in scans.values() if one.modality)
    mostly_hu = is_ct and 2 * sum(not one.not_hounsfield[0] for one in scans.values()) >= len(scans)
    for path, one in scans.items():
        if one.modality and one.modality != (usual := modalities.most_common(1)[0][0]):
            yield Problem(path, f"It is {one.modality}, but most cases are {usual}.")
        elif mostly_hu and one.not_hounsfield[0]:
            yield Problem(path, f"{one.not_hounsfield[0]} Most cases are plain CT.")
        elif mostly_air and not one.has_air[0]:
            text = "Unlike most cases it has no air near -1000, so it may not be CT in HU."
            yield Problem(path, text, fatal=False)


def _stand_out(values: NDArray[np.float64], at_least: float) -> NDArray[np.bool_]:
    distances = np.abs(values - np.median(values))
    return distances > max(at_least, OUTLYING_DEVIATIONS * 1.4826 * np.median(distances))


def _outlying(name: str, having: Mapping[Path, LabelFingerprint]) -> Iterator[Problem]:
    logs = np.log([label.volume_ml for label in having.values()])
    for (path, label), odd in zip(
        having.items(), _stand_out(logs, np.log(OUTLYING_FACTOR)), strict=True
    ):
        if odd:
            usual = f"the median is {np.exp(np.median(logs)):.3g} mL"
            text = f"Outlying volume: {name} is {label.volume_ml:.3g} mL, and {usual}."
            yield Problem(path, text, fatal=False)


def _off_anatomy(
    names: Mapping[int, str], labels: Mapping[Path, Mapping[int, LabelFingerprint]], is_ct: bool
) -> Iterator[Problem]:
    """A mask that was flipped or shifted under a right header lies on other tissue.

    One small structure may be faint for other reasons, so all that are usually clear must be.
    """
    causes = {}
    faint: dict[Path, list[bool]] = defaultdict(list)
    for value, name in names.items():
        having = {path: own[value] for path, own in labels.items() if value in own}
        if len(having) < CASES_TO_COMPARE:
            continue
        contrasts = np.array([label.contrast for label in having.values()])
        usual = float(np.median(contrasts))
        hu = np.array([np.median(label.samples[0]) for label in having.values()])
        # Only darker counts, since a plaque may be all calcium.
        darker = _stand_out(hu, OUTLYING_HU) & (hu < np.median(hu)) & is_ct
        weaker = _stand_out(contrasts, CLEAR_CONTRAST) & (contrasts * usual < usual**2 / 2)
        for at, path in enumerate(having):
            if darker[at]:
                causes[path] = f"Its {name} lies on {hu[at]:.0f} HU, not about {np.median(hu):.0f}"
            if abs(usual) > CLEAR_CONTRAST:
                faint[path].append(weaker[at])
    unclear = "Unlike most cases' labels, these do not stand out from their surroundings"
    causes = {path: unclear for path, each in faint.items() if all(each)} | causes
    for path, cause in causes.items():
        yield Problem(path, f"{cause}; the mask may be flipped or shifted.", fatal=False)


def _swapped_sides(
    names: Mapping[int, str], labels: Mapping[Path, Mapping[int, LabelFingerprint]]
) -> Iterator[Problem]:
    """For two labels of like size that lie side by side. Their names, or most cases, say how."""
    for first, second in combinations(sorted(names), 2):
        pairs = {
            path: (own[first], own[second])
            for path, own in labels.items()
            if {first, second} <= own.keys()
        }
        if not pairs:
            continue
        offsets_mm = np.array([a.centre_lps_mm - b.centre_lps_mm for a, b in pairs.values()])
        sides = np.sign(offsets_mm[:, 0]) * (np.abs(offsets_mm).argmax(1) == 0)  # 1: first is left
        usual = _named_side(names[first], names[second])
        if not usual and len(pairs) >= CASES_TO_COMPARE:
            ratio = np.median([a.volume_ml / b.volume_ml for a, b in pairs.values()])
            twins = 1 / TWIN_VOLUME_RATIO < ratio < TWIN_VOLUME_RATIO
            usual = next(
                (side for side in (1, -1) if twins and np.mean(sides == side) >= SIDED_SHARE), 0
            )
        for path, side in zip(pairs, sides, strict=True):
            if usual and side == -usual:
                wrong = "right" if usual > 0 else "left"
                text = f"Its {names[first]} lies to the patient's {wrong} of its {names[second]}"
                yield Problem(path, f"{text}, so their sides may be swapped.", fatal=False)


def _named_side(first: str, second: str) -> int:
    """1 if the first is the left of the same structure as the second, and -1 if its right."""
    one, other = set(words_of(first)), set(words_of(second))
    if "ventricle" in one:  # the heart's two do not lie left and right
        return 0
    difference = (one - other, other - one)
    return (difference == ({"left"}, {"right"})) - (difference == ({"right"}, {"left"}))
