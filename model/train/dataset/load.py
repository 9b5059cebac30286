"""From a folder to a dataset that has been checked and split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from model.console import bar, say
from model.errors import Refused
from model.tasks import TASKS, Task
from model.train.dataset.cases import Case, Problem, Split, find_cases
from model.train.dataset.check import check_cases
from model.train.dataset.description import Description, read_description
from model.train.dataset.fingerprint import Fingerprint
from model.train.dataset.meaning import Meaning, meaning_of, named_channels, with_values
from model.train.dataset.reading import survey
from model.train.dataset.split import group_patients, on_two_sides, split_patients
from model.train.dataset.split_file import read_patients, read_split
from model.train.options import Options

HELD_OUT_SHARE = 0.15  # for validation, and again for testing: the paper's 80 / 18 / 17


@dataclass(frozen=True)
class Dataset:
    description: Description
    meaning: Meaning
    cases: list[Case]  # each with its part
    patients: Mapping[str, int]
    fingerprints: Mapping[str, Fingerprint]

    def names(self, part: Split) -> tuple[str, ...]:
        return tuple(case.name for case in self.cases if case.part == part)


def load_dataset(root: Path, options: Options) -> Dataset:
    """Says everything that is wrong with the dataset before it refuses it."""
    description = read_description(root)
    cases, problems = find_cases(root, description)
    channels = named_channels(description, options)
    cases = [case.without_masks(channels) for case in cases]
    listed = {}
    if (table := root / "cases.csv").exists():
        listed = read_patients(table, cases)
        if untold := len(cases) - len(listed):
            text = f"Its columns `case` and `patient` give no patient for {untold} case(s)."
            problems.append(Problem(table, text, fatal=False))
    split_file = options.split or root / "splits_final.json"
    by_file = bool(options.split) or split_file.exists()
    if by_file and not any(problem.fatal for problem in problems):  # it would name unpaired cases
        cases = _as_listed(cases, read_split(split_file, cases), split_file)
        listed |= read_patients(split_file, cases)

    seen = [case for case in cases if case.part != "test"]
    task = TASKS[options.preset] if options.preset else Task()
    meaning = meaning_of(description, seen, options, task)
    with bar("Checking", len(seen)) as checking:
        fingerprints, unreadable = survey(seen, meaning, options.series, checking.advance)
    meaning = with_values(meaning, {value for one in fingerprints.values() for value in one.labels})
    _report(root, [*problems, *unreadable, *check_cases(seen, fingerprints, meaning)])

    dicom_ids = {name: one.patient for name, one in fingerprints.items() if one.patient}
    patients = group_patients([case.name for case in cases], listed, dicom_ids)
    return Dataset(
        description, meaning, _split(cases, patients, options, by_file), patients, fingerprints
    )


def _split(
    cases: list[Case], patients: Mapping[str, int], options: Options, by_file: bool
) -> list[Case]:
    """Draws the parts that neither the folders nor the split file have filled."""
    fixed = {case.name: case.part for case in cases if case.part}
    shares: dict[Split, float] = {
        "val": _share(options.validation_share, "val" in fixed.values()),
        "test": _share(options.test_share, by_file or "test" in fixed.values()),
    }
    parts = split_patients(patients, fixed, shares, options.seed or 0)
    for names in on_two_sides(patients, parts):
        say(f"Warning: {' and '.join(names)} seem to be one patient, but are in different parts.")
    return [replace(case, part=parts[case.name]) for case in cases]


def _share(asked: float | None, already_held_out: bool) -> float:
    return asked if asked is not None else 0 if already_held_out else HELD_OUT_SHARE


def _as_listed(cases: list[Case], parts: Mapping[str, Split], path: Path) -> list[Case]:
    cases = [replace(case, part=parts.get(case.name, case.part)) for case in cases]
    if left_out := [case.name for case in cases if not case.part]:
        say(f"Warning: {len(left_out)} case(s) not in {path.name} are left out: {left_out[0]}…")
    return [case for case in cases if case.part]


def _report(root: Path, problems: list[Problem]) -> None:
    for problem in sorted(problems):
        path = problem.path.relative_to(root) if problem.path.is_relative_to(root) else problem.path
        say(f"{'Error' if problem.fatal else 'Warning'}: {path}: {problem.text}")
    if fatal := sum(problem.fatal for problem in problems):
        raise Refused(f"The dataset has {fatal} error(s), listed above, so nothing was trained.")
