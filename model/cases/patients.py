"""Groups cases by patient, and splits the patients so that none is in two parts."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import filterfalse, takewhile
from statistics import median
from typing import Literal

from model.cases.names import tokens_of
from model.errors import Refused

Split = Literal["train", "val", "test"]

MAX_SCANS_OF_A_PATIENT = 12  # a larger group is a site, a year or an anonymiser's one id
_FEW_VISITS = 4
_LEAST_MEAN_SCANS = 1.5  # for each value of a number, below which its repeats may be chance

_PATIENT_WORDS = {"patient", "pat", "pt", "subject", "subj", "sub", "participant"}
_CASE_WORDS = {"case", "id", "p"}  # which may also number a patient's scans
_VISIT_WORDS = frozenset(
    """pre post preop postop before after baseline base bl followup follow up fu early late
    visit ses session timepoint tp time frame phase scan study series exam run day week month year
    left right l r ed es arterial venous native image img""".split()  # noqa: SIM905
)
_MARKED_NUMBER = re.compile(rf"(?<![a-z])({'|'.join(_PATIENT_WORDS | _CASE_WORDS)})[-_. ]?(\d+)")
_SITE = re.compile(r"(?<![a-z])(site|cent(re|er)|hospital)[-_. ]?(\d+|[a-z]+)")
_DATE_OR_INTERVAL = re.compile(
    r"(?<!\d)((19|20)\d\d([-_.]?)[01]\d\3[0-3]\d|[0-3]\d([-_.]?)[0-3]\d\4(19|20)\d\d)(?!\d)"
    r"|\d+(mo|wk|yr|(month|week|year)s?)(?![a-z])"
)
# Multiples of the golden ratio fill a circle evenly however many there are (the three-gap theorem).
_GOLDEN = 0x9E3779B97F4A7C15 / 2**64
_START = 0.262  # which holds out the patients numbered 1 and 3, so that few patients fill each part


@dataclass(frozen=True)
class Patient:
    """What its cases' names, or the user's list, call it. It is never shown or stored."""

    text: str
    number: int = 0

    def position(self, seed: int) -> float:
        """From 0 to 1. It depends on no other patient, so it stays when a dataset grows."""
        offset = int.from_bytes(sha256(ascii(self.text).encode()).digest()[:4]) / 2**32
        return (
            _START + seed * 2**0.5 + offset * bool(self.text) + self.number % 2**32 * _GOLDEN
        ) % 1


Patients = dict[str, Patient]  # by case


class UnclearNames(Refused):
    """Two numbers in the cases' names could each be the patient's."""


def group_patients(
    ids: Sequence[str],
    listed: Mapping[str, str],
    dicom: Mapping[str, Collection[Hashable]],
    scans: Mapping[str, str] | None = None,
    *,
    strict: bool = True,
) -> dict[str, Patient]:
    """Each case's patient: as `listed`, else joined by what `dicom` says or by the case's name.

    Either is enough, as an anonymiser may give each study of a patient an id of its own. Cases
    with the same digest in `scans` are always joined. Unclear names are refused if `strict`.
    """
    from scipy.cluster.hierarchy import DisjointSet  # it takes a while, and only training needs it

    unlisted = [name for name in ids if name not in listed]
    sharing = Counter(key for keys in dicom.values() for key in keys)
    telling = {
        name: [
            key
            for key in keys
            if sharing[key] <= MAX_SCANS_OF_A_PATIENT and sharing[key] < len(dicom)
        ]
        for name, keys in dicom.items()
    }
    try:
        patients = _by_name(unlisted)
    except UnclearNames:
        if strict and not all(telling.get(name) for name in unlisted):
            raise
        patients = {name: Patient(name) for name in unlisted}
    patients |= {name: _as_listed(listed[name]) for name in ids if name in listed}

    joined = DisjointSet(ids)
    first_with: dict[Hashable, str] = {}
    for name in ids:
        keys: list[Hashable] = (
            [("listed", listed[name])]
            if name in listed
            else [patients[name], *telling.get(name, ())]
        )
        keys += [("scan", scans[name])] if scans and name in scans else []
        for key in keys:
            joined.merge(first_with.setdefault(key, name), name)
    # A list may tell two patients apart who would be called alike here, such as "1" and "01".
    called: dict[str, Patient] = {}
    taken: set[Patient] = set()
    for name in ids:
        if joined[name] not in called:
            patient = patients[name] if patients[name] not in taken else Patient(name, 1)
            called[joined[name]] = patient
            taken.add(patient)
    return {name: called[joined[name]] for name in ids}


def split_patients(
    patients: Mapping[str, Patient],
    fixed: Mapping[str, Split],
    shares: Mapping[Split, float],
    seed: int,
    earlier: Mapping[str, Split] | None = None,
) -> dict[str, Split]:
    """Draws each of `shares` from the patients who have no `fixed` case outside training.

    The other cases of a patient who does have one join it, unless they are fixed too. A patient
    keeps the part that an `earlier` run gave it, if that part is still drawn; training comes first.
    """
    held = {patients[name]: part for name, part in fixed.items() if part != "train"}
    kept: dict[Patient, Split] = {}
    for part in ("test", "val", "train"):
        if part == "train" or shares.get(part):
            kept |= {patients[name]: part for name, was in (earlier or {}).items() if was == part}
    # The test set is drawn from one end and the validation set from the other.
    positions = {patient: patient.position(seed) for patient in patients.values()}
    distances = {"test": positions, "val": {p: 1 - at for p, at in positions.items()}}
    free = [patient for patient in positions if patient not in held and patient not in kept]
    drawn = {patient: part for patient, part in kept.items() if patient not in held}
    drawn |= dict.fromkeys(free, "train")
    for part, share in shares.items():
        drawn |= {patient: part for patient in free if distances[part][patient] < share}
    _fill_empty_parts(drawn, free, {part: distances[part] for part in shares if shares[part]})

    parts: dict[str, Split] = {}
    for name, patient in patients.items():
        part = drawn.get(patient, "train")
        parts[name] = part if part != "train" else fixed.get(name) or held.get(patient, "train")
    if "train" not in parts.values():
        raise Refused("No patient is left for training once the others are held out.")
    return parts


def in_two_parts(
    patients: Mapping[str, Patient], parts: Mapping[str, Split]
) -> Iterator[list[str]]:
    """The cases of each patient whom a split has parted."""
    cases_of = defaultdict(list)
    for name in parts:
        cases_of[patients[name]].append(name)
    return (names for names in cases_of.values() if len({parts[name] for name in names}) > 1)


def _fill_empty_parts(
    drawn: dict[Patient, Split],
    free: list[Patient],
    distances: Mapping[Split, Mapping[Patient, float]],
) -> None:
    """Among few patients a share may catch nobody, or everybody. Training is served first."""
    order: list[Split] = ["train", *distances]
    for at, part in enumerate(order):
        sizes = Counter(drawn.values())
        spare = [p for p in free if sizes[drawn[p]] > 1] or [
            p for p in free if drawn[p] in order[at + 1 :]
        ]
        if spare and not sizes[part]:
            drawn[min(spare, key=lambda p: distances[part][p] if at else 0)] = part


def _as_listed(patient: str) -> Patient:
    numbers = re.findall(r"\d+", patient)
    return Patient("", int(numbers[0][:30])) if len(numbers) == 1 else Patient(patient)


@dataclass(frozen=True)
class _Name:
    site: str
    words: tuple[str, ...]  # but for words of visits
    leading: str  # those of them that come before its first number
    numbers: tuple[int, ...]  # but for those of visits; one that is marked as the patient's leads
    mark: str  # the word that marks it
    after: dict[str, int]  # each number, by the word or number before it
    only_dates: bool  # it has no other number


def _parse(name: str) -> _Name:
    text = name.casefold()
    site = found[0] if (found := _SITE.search(text)) else ""
    text = text.replace(site, " ") if site else text
    undated = _DATE_OR_INTERVAL.sub(" ", text)
    only_dates = not re.search(r"\d", undated)
    marks = [*_MARKED_NUMBER.finditer(text)]
    marked = min(marks, key=lambda found: found[1] not in _PATIENT_WORDS, default=None)
    tokens = tokens_of(text if only_dates else undated)
    numbered = [
        (word, int(n)) for word, n in zip(["", *tokens], tokens, strict=False) if n.isdecimal()
    ]
    numbers = [n for word, n in numbered if word not in _VISIT_WORDS] or [n for _, n in numbered]
    telling = [token for token in tokens if token not in _VISIT_WORDS]
    return _Name(
        site,
        tuple(filterfalse(str.isdecimal, telling)),
        " ".join(takewhile(lambda token: not token.isdecimal(), telling)),
        (int(marked[2]), *numbers) if marked else tuple(numbers),
        marked[1] if marked else "",
        dict(reversed(numbered)),
        only_dates,
    )


def _by_name(ids: Sequence[str]) -> Patients:
    """By the first number that tells patients apart, whatever words of visits stand around it.

    Two patients who are taken for one cost a split nothing, where the reverse would spoil it.
    """
    names = {name: _parse(name) for name in ids}
    slots = _by_each_number(names)
    marks = {one.mark for one in names.values()}
    if marks and marks <= _PATIENT_WORDS and _count(slots[0]) > 1:
        return slots[0]  # however many frames each has
    if not slots or "" in marks:
        most = max(map(_count, slots), default=0)
        if by_words := _by_words(names, most):
            return by_words
    for nth, patients in enumerate(slots):
        if _is_plausible(patients):
            others = [_count(slot) for slot in slots[nth:]]
            if marks == {""} and any(_count(patients) < n <= len(ids) / 2 for n in others):
                raise UnclearNames(
                    f"Names such as {ids[0]} do not say which of their numbers is the patient; give"
                    " each case's patient in the columns `case` and `patient` of cases.csv."
                )
            if _count(patients) == len(ids):  # it may number the scans, as in `017_car08`
                repeated = (s for s in slots[nth:] if _count(s) <= len(ids) / _LEAST_MEAN_SCANS)
                return next(filter(_is_typical, repeated), patients)
            return patients
    return max(slots, key=_count, default={})


def _by_each_number(names: Mapping[str, _Name]) -> list[Patients]:
    """By each name's first number, by its second, and so on.

    Where only some names begin with a visit, as `v2_car08` beside `car08`, the word that all have
    before a number shows which numbers correspond.
    """
    slots = [
        {
            name: Patient(one.site, one.numbers[nth])
            if nth < len(one.numbers)
            else Patient(f"{one.site} {one.leading or name}", *one.numbers[-1:])
            for name, one in names.items()
        }
        for nth in range(max((len(one.numbers) for one in names.values()), default=0))
    ]
    if len({len(one.after) for one in names.values()}) > 1:
        shared = set.intersection(*(set(one.after) for one in names.values()))
        for word in sorted(filter(str.isalpha, shared)):
            aligned = {name: Patient(one.site, one.after[word]) for name, one in names.items()}
            if _is_typical(aligned) and _count(aligned) >= _count(slots[0]):
                return [aligned, *slots]
    return slots


def _by_words(names: Mapping[str, _Name], by_numbers: int) -> Patients | None:
    """For names such as `smith_2` or `visit2_smith`, if their words tell more patients apart."""
    slots = [
        {name: Patient(f"{one.site} {one.words[nth]}") for name, one in names.items()}
        for nth in range(min((len(one.words) for one in names.values()), default=0))
    ]
    typical = next(filter(_is_typical, slots), None)
    if typical and all(one.only_dates for one in names.values()):
        return typical
    if not by_numbers or all(one.leading for one in names.values()):
        whole = {name: Patient(f"{one.site} {one.leading or name}") for name, one in names.items()}
        if _count(whole) > by_numbers or not by_numbers:
            return typical if typical and _count(typical) > by_numbers else whole
    # Words after a number are as often those of a protocol, so they must tell far more apart.
    return next((slot for slot in slots if _count(slot) > 2 * by_numbers), None)


def _count(patients: Patients) -> int:
    return len(set(patients.values()))


def _is_plausible(patients: Patients) -> bool:
    sizes = Counter(patients.values())
    return len(sizes) > 2 and median(sizes.values()) <= MAX_SCANS_OF_A_PATIENT


def _is_typical(patients: Patients) -> bool:
    """Whether there are more patients than a study has visits, each with only a few scans."""
    return _count(patients) > _FEW_VISITS and len(patients) <= _FEW_VISITS * _count(patients)
