"""All that `evaluate` can be asked for at once: scores, a second model, and a reader's values."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from model.card import ModelCard
from model.errors import Refused, listed
from model.report.carotid.schema import DEFINITIONS
from model.report.table import TABLE_FILE
from model.train.evaluate.carotid.agreement import Sides, agreement
from model.train.evaluate.carotid.masks import own_report, values_in
from model.train.evaluate.carotid.reader import read_reader
from model.train.evaluate.comparison import compare
from model.train.evaluate.conventions import RULES
from model.train.evaluate.folders import evaluate_folders
from model.train.evaluate.pairing import predictions_in
from model.train.evaluate.patients import number_patients
from model.train.evaluate.scores import Evaluation


def evaluate_study(
    predicted_dir: Path,
    true_dir: Path | None,
    *,
    against: Path | None = None,
    reader: Path | None = None,
    measurements: bool = True,
    cases: Collection[str] | None = None,
    card: ModelCard | None = None,
    patients: Path | None = None,
    patient_lists: Sequence[Path] = (),
    **options: Any,
) -> Evaluation:
    """`options` are the others of `evaluate_folders`. A `reader` replaces the masks' values."""
    read = (
        _against_reader(predicted_dir, reader, cases, patients, patient_lists) if reader else None
    )
    if true_dir is None:
        if against or not read:
            raise Refused("Give a folder of true masks; only --reader works without one.")
        return read
    options |= {"cases": cases, "patients": patients, "patient_lists": patient_lists}
    other = None
    if against:
        its_card = None if own_report(predictions_in(against)[0][1]) else card
        other = evaluate_folders(against, true_dir, card=its_card, **options)
    evaluation = evaluate_folders(
        predicted_dir, true_dir, card=card, measurements=measurements and not read, **options
    )
    if other:
        evaluation.comparison = compare(evaluation, other)
        evaluation.synthetic |= other.synthetic
        evaluation.warnings += [
            f"The other model: {note}" for note in other.warnings if note not in evaluation.warnings
        ]
        if lone := sorted(evaluation.summary.keys() ^ other.summary.keys()):
            evaluation.warnings += [f"Not compared, as only one model has them: {listed(lone)}."]
    if read:
        evaluation.carotid = read.carotid
        evaluation.warnings += read.warnings
    return evaluation


def _against_reader(
    predicted_dir: Path,
    reader: Path,
    cases: Collection[str] | None,
    patients: Path | None,
    patient_lists: Sequence[Path],
) -> Evaluation:
    reference = {
        key: values
        for key, values in read_reader(reader).items()
        if cases is None or key[0] in cases
    }
    results = {name.casefold(): path for name, path in predictions_in(predicted_dir)}
    names = list(dict.fromkeys(case for case, _ in reference))
    missing = [case for case in names if case.casefold() not in results]
    if missing == names:
        raise Refused(f"No id in {reader.name} is that of a result in {predicted_dir}.")
    predicted: Sides = {}
    synthetic, earlier = False, []
    for case in names:
        if path := results.pop(case.casefold(), None):
            if not ((report := own_report(path)) and report.carotid):
                raise Refused(f"--reader needs carotid results of `segment`, and {path} is none.")
            predicted |= values_in(case, report.carotid)
            synthetic |= report.model.synthetic
            earlier += [case] * (report.carotid.definitions != DEFINITIONS)
    nearby = [reader, *patient_lists, predicted_dir / TABLE_FILE]
    numbers = number_patients(names, patients, nearby)
    notes = {
        "Counted as withheld, having no result": missing,
        "Not compared, as the reader gave no values": list(results) if cases is None else [],
        "Measured under earlier definitions": earlier,
    }
    return Evaluation(
        convention="default",
        rules=RULES["default"],
        synthetic=synthetic,
        mean_dice=None,
        summary={},
        warnings=[f"{note}: {listed(items)}." for note, items in notes.items() if items],
        scores=[],
        carotid=agreement(predicted, reference, numbers, "reader"),
    )
