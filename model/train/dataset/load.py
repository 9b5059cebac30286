"""From a folder to a dataset that has been checked and split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from model.cases.case import Case
from model.cases.lists import read_folds, read_parts, read_patients
from model.cases.match import path_of
from model.cases.names import file_stem
from model.cases.patients import Patient, Split
from model.console import bar, say
from model.errors import Refused
from model.folder import ModelFolder
from model.labels import MAX_LABELS, LabelMapping, LabelScheme, describe
from model.scans.labels import MaskFiles
from model.tasks import TASKS, Task
from model.train.dataset import naming
from model.train.dataset.check import check_cases
from model.train.dataset.description import Description, read_description
from model.train.dataset.fingerprint import Fingerprint
from model.train.dataset.folds import assign_folds
from model.train.dataset.layouts import Labelled, find_labelled
from model.train.dataset.problem import Problem, report
from model.train.dataset.results import describe_results
from model.train.dataset.splitting import parts_in_parent, split_dataset
from model.train.dataset.survey import Channels, survey
from model.train.options import Options


@dataclass(frozen=True)
class Dataset:
    """The mappings are by case id. A test set of the user's own has no fingerprints."""

    description: Description
    channels: Channels
    scheme: LabelScheme
    cases: list[Case]
    masks: Mapping[str, MaskFiles]
    patients: Mapping[str, Patient]
    splits: Mapping[str, Split]
    fingerprints: Mapping[str, Fingerprint]
    folds: Mapping[str, int]  # empty without cross-validation

    def names(self, part: Split) -> tuple[str, ...]:
        return tuple(case.id for case in self.cases if self.splits[case.id] == part)


def load_dataset(root: Path, options: Options, parent: ModelFolder | None = None) -> Dataset:
    """Says everything that is wrong with it before refusing it. `parent` is to be fine-tuned."""
    description = describe_results(root) or read_description(root)
    task, card = (
        TASKS[options.preset] if options.preset else Task(),
        parent.card if parent else None,
    )
    given = naming.given_labels(description, options.labels)
    scheme = given or naming.expected_labels(task, card)
    named = naming.given_channels(description, options)
    found = find_labelled(root, description, named, [*scheme.names.values(), *scheme.left_out])
    listed, by_file, folds = _apply_lists(root, found, options)
    cases = [replace(case, series=case.series or options.series) for case in found.cases]

    seen = [case for case in cases if found.splits.get(case.id) != "test"]
    channels = Channels(naming.channel_names(named, seen, task, card), given=bool(named))
    if not (given or task.labels):
        scheme = naming.found_labels({case.id: found.masks[case.id] for case in seen}, scheme)
    with bar("Checking", len(seen)) as checking:
        fingerprints, unreadable = survey(seen, found.masks, channels, scheme, checking.advance)
    scheme = scheme.or_values({value for one in fingerprints.values() for value in one.labels})
    if len(scheme.names) > MAX_LABELS:
        raise Refused(f"There can be {MAX_LABELS} labels, with values from 1 to 65535.")
    unusual = check_cases(seen, found.masks, fingerprints, channels.names, scheme)
    report(root, [*found.problems, *unreadable, *unusual])

    earlier = parts_in_parent(parent, fingerprints) if parent else {}
    if not (given or earlier) and LabelMapping.between(scheme, scheme.labels).changes:
        raise Refused(
            f"The parent was trained on masks numbered {describe(scheme.names)}, but writes"
            f" {describe(scheme.labels)}; say with --labels how this dataset is numbered."
        )
    ids = [case.id for case in cases]
    patients, splits = split_dataset(
        ids, found.splits, listed, fingerprints, earlier, options, by_file
    )
    if options.folds:
        pooled = {name: patient for name, patient in patients.items() if splits[name] == "train"}
        folds = assign_folds(pooled, options.folds, folds, options.seed or 0)
    return Dataset(
        description, channels, scheme, cases, found.masks, patients, splits, fingerprints, folds
    )


def _apply_lists(
    root: Path, found: Labelled, options: Options
) -> tuple[dict[str, str], bool, dict[str, int]]:
    """Follows any split file. Returns the listed patients, whether there was one, and its folds."""
    # A case may be listed by its own name or by that of one of its files.
    ids = {
        file_stem(file).casefold(): case.id
        for case in found.cases
        for file in (*case.sources, path_of(found.masks[case.id]))
    }
    ids |= {case.id.casefold(): case.id for case in found.cases}
    patients, folds, split = {}, {}, options.split
    if (table := root / "cases.csv").exists():
        patients = read_patients(table, ids)
        if untold := len(found.cases) - len(patients):
            text = f"Its columns `case` and `patient` give no patient for {untold} case(s)."
            found.problems.append(Problem(table, text, fatal=False))
    file = split or root / "splits_final.json"
    by_file = bool(split) or file.exists()
    if by_file and not any(one.fatal for one in found.problems):  # it would name unpaired cases
        found.splits |= read_parts(file, ids)
        patients |= read_patients(file, ids)
        folds = read_folds(file, ids) if options.folds else {}
        if left_out := [case.id for case in found.cases if case.id not in found.splits]:
            say(f"Warning: {len(left_out)} case(s) not in {file.name} are left out: {left_out[0]}…")
        found.cases = [case for case in found.cases if case.id in found.splits]
    return patients, by_file, folds
