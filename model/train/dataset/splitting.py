"""Gives each case of a dataset its patient and its part."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from model.cases.lists import read_parts
from model.cases.patients import Patient, Split, group_patients, in_two_parts, split_patients
from model.console import say
from model.errors import Refused, listed
from model.folder import ModelFolder
from model.train.dataset.fingerprint import Fingerprint
from model.train.options import Options
from model.train.run import Run

HELD_OUT_SHARE = 0.15  # for validation, and again for testing: the paper's 80 / 18 / 17
SPLITS: tuple[Split, ...] = ("test", "val", "train")  # of two, a case keeps the later
_TITLES = {"val": "validation", "test": "test"}


def split_dataset(
    ids: Sequence[str],
    fixed: Mapping[str, Split],
    listed_patients: Mapping[str, str],
    fingerprints: Mapping[str, Fingerprint],
    earlier: Mapping[str, Split],
    options: Options,
    by_file: bool,
) -> tuple[dict[str, Patient], dict[str, Split]]:
    """Draws the parts that neither the layout nor a split file has `fixed`."""
    shares: dict[Split, float] = {
        "val": _share(options.validation_share, bool(options.folds) or "val" in fixed.values()),
        "test": _share(options.test_share, by_file or "test" in fixed.values()),
    }
    dicom = {name: one.patient for name, one in fingerprints.items() if one.patient}
    scans = {name: one.digest for name, one in fingerprints.items()}
    strict = any(shares.values()) or bool(options.folds)
    patients = group_patients(ids, listed_patients, dicom, scans, strict=strict)
    parts = split_patients(patients, fixed, shares, options.seed or 0, earlier)
    if options.folds:
        parts = {name: "test" if part == "test" else "train" for name, part in parts.items()}
        if seen := [name for name in ids if earlier.get(name) == parts[name] == "train"]:
            raise Refused(
                f"The parent was trained on {listed(seen)}, so no fold can hold them out."
            )

    for names in _repeated(scans):
        say(f"Warning: {' and '.join(names)} are the same scan, so they count as one patient.")
    for names in in_two_parts(patients, parts):
        say(f"Warning: {' and '.join(names)} seem to be one patient, but are in different parts.")
    if seen := [name for name in ids if earlier.get(name) == "train" and parts[name] != "train"]:
        say(f"Warning: the parent was trained on {listed(seen)}, which you have held out.")
    for part, share in shares.items():
        if share and earlier and part not in parts.values():
            say(f"Warning: the parent has seen every patient, so there is no {_TITLES[part]} set.")
    return patients, parts


def parts_in_parent(
    parent: ModelFolder, fingerprints: Mapping[str, Fingerprint]
) -> dict[str, Split]:
    """By each scan's digest in the parent's card, and by name if its run is still beside it."""
    by_name: dict[str, Split] = {}
    run = Run(parent.path)
    ids = {name.casefold(): name for name in fingerprints}
    for folder in (run.earlier_folder, run.folder):
        with suppress(Refused):  # a model that was shared has neither
            by_name = read_parts(folder / run.split_file.name, ids, strict=False)
    earlier: dict[str, Split] = {}
    for part in SPLITS:
        digests = set(parent.card.training_data.scans.get(part, "").split())
        for name, one in fingerprints.items():
            if one.digest in digests or by_name.get(name) == part:
                earlier[name] = part
    return earlier


def _share(asked: float | None, already_held_out: bool) -> float:
    return asked if asked is not None else 0 if already_held_out else HELD_OUT_SHARE


def _repeated(scans: Mapping[str, str]) -> Iterator[list[str]]:
    names_of = defaultdict(list)
    for name, digest in scans.items():
        names_of[digest].append(name)
    return (names for names in names_of.values() if len(names) > 1)
