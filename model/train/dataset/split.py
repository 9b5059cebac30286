"""Splitting cases so that no patient is on two sides."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from scipy.cluster.hierarchy import DisjointSet

from model.errors import Refused
from model.train.dataset.cases import Split

MAX_SCANS_OF_A_PATIENT = 12  # a larger group is a site, a year or an anonymiser's one id
_SAYS_PATIENT = re.compile(r".*?(?<![a-z])(patient|pat|subject|sub)[-_. ]?\d+(?=[-_. ]\w)")


def group_patients(
    names: Sequence[str], listed: Mapping[str, str], dicom_ids: Mapping[str, str]
) -> dict[str, int]:
    """Numbers each case's patient: as listed, else joined by DICOM's id or by the case's name.

    Either is enough, as an anonymiser may give each study of a patient an id of its own.
    """
    scans_of = Counter(dicom_ids.values())
    prefixes = _name_prefixes(names)
    joined = DisjointSet(names)
    first_with: dict[tuple[str, str], str] = {}
    for name in names:
        keys = [("name", prefixes[name])]
        if len(scans_of) > 1 and 0 < scans_of[dicom_ids.get(name, "")] <= MAX_SCANS_OF_A_PATIENT:
            keys.append(("dicom", dicom_ids[name]))
        for key in [("listed", listed[name])] if name in listed else keys:
            joined.merge(first_with.setdefault(key, name), name)
    numbers: dict[str, int] = {}
    return {name: numbers.setdefault(joined[name], len(numbers) + 1) for name in names}


def _name_prefixes(names: Sequence[str]) -> dict[str, str]:
    """Names up to the first number that can be a patient's: "p01" of "p01_frame12"."""
    said = {name: found[0] for name in names if (found := _SAYS_PATIENT.match(name.casefold()))}
    if len(said) == len(names) and len(set(said.values())) > 1:
        return said  # however many frames each has
    ends = {name: [number.end() for number in re.finditer(r"\d+", name)] for name in names}
    for nth in range(max(map(len, ends.values()), default=0)):
        prefixes = {n: (n[: at[nth]] if nth < len(at) else n).casefold() for n, at in ends.items()}
        sizes = Counter(prefixes.values())
        if len(sizes) > 2 and median(sizes.values()) <= MAX_SCANS_OF_A_PATIENT:
            return prefixes
    return {name: name for name in names}


def split_patients(
    patients: Mapping[str, int],
    fixed: Mapping[str, Split],
    shares: Mapping[Split, float],
    seed: int,
) -> dict[str, Split]:
    """Draws each of `shares` from the patients who have no `fixed` case outside training.

    The other cases of a patient who does have one join it, unless they are fixed too.
    """
    held = {patients[name]: part for name, part in fixed.items() if part != "train"}
    free = sorted(set(patients.values()) - held.keys())
    random.Random(seed).shuffle(free)
    total, drawn = len(free), dict[int, Split]()
    for part, share in shares.items():
        for _ in range(min(max(1, round(share * total)), len(free) - 1) if share else 0):
            drawn[free.pop()] = part
    parts: dict[str, Split] = {
        name: drawn.get(patient) or fixed.get(name) or held.get(patient, "train")
        for name, patient in patients.items()
    }
    if "train" not in parts.values():
        raise Refused("No patient is left for training once the others are held out.")
    return parts


def on_two_sides(patients: Mapping[str, int], parts: Mapping[str, Split]) -> Iterator[list[str]]:
    """The cases of each patient whom a split has parted."""
    cases_of = defaultdict(list)
    for name in parts:
        cases_of[patients[name]].append(name)
    return (names for names in cases_of.values() if len({parts[name] for name in names}) > 1)
