"""Scores a folder of predicted masks against a folder of true ones."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from model.card import CAROTID_LABELS, ModelCard, groups_of
from model.errors import Refused, listed
from model.report.table import TABLE_FILE
from model.results.edits import as_corrected, as_predicted
from model.scans.volume import Volume
from model.train.evaluate.carotid.agreement import Sides, agreement
from model.train.evaluate.carotid.masks import measure_pair
from model.train.evaluate.conventions import RULES, SURFACE_TOLERANCE_MM, Convention, Rules
from model.train.evaluate.label_names import find_label_names
from model.train.evaluate.mask_pair import Values, as_carotids, comparable, read_pair
from model.train.evaluate.metrics import Mask
from model.train.evaluate.pairing import pair_masks, predictions_in
from model.train.evaluate.patients import number_patients
from model.train.evaluate.scores import FOREGROUND, Evaluation, Score, evaluation_of, score

MAX_LABELS = 255


def evaluate_folders(
    predicted_dir: Path,
    true_dir: Path,
    *,
    cases: Collection[str] | None = None,
    card: ModelCard | None = None,
    true_names: str | None = None,
    convention: Convention = "default",
    tolerance_mm: float = SURFACE_TOLERANCE_MM,
    patients: Path | None = None,
    patient_lists: Sequence[Path] = (),
    measurements: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Each of `cases` (by default, each true mask) needs a prediction.

    `card` names the labels; `true_names` does for true masks, as training's `--labels` does.
    The table `patients` must give each case's patient, and any of `patient_lists` may.
    With `measurements`, carotid masks are also measured side by side.
    """
    predictions = predictions_in(predicted_dir)
    naming = find_label_names(predictions[0][1], true_dir, card, convention, true_names)
    named = naming.predicted.names
    structures = {*named.values(), *naming.true.names.values(), *naming.true.left_out}
    pairs, unscored = pair_masks(predictions, predicted_dir, true_dir, cases, structures)
    labels, regions, rules = dict(named), naming.predicted.regions, RULES[convention]
    datasets = [folder / "cases.csv" for folder in (true_dir, true_dir.absolute().parent)]
    nearby = [*patient_lists, *datasets, predicted_dir / TABLE_FILE]
    numbers = number_patients(list(pairs), patients, nearby)

    predicted_sides: Sides = {}
    true_sides: Sides = {}
    found: dict[tuple[str, str], Score] = {}
    regridded, edited = [], []
    for done, (case, (result, truth)) in enumerate(pairs.items(), start=1):
        own = as_predicted(result) if isinstance(result, Path) else result
        edited += [] if own == result else [case]
        truth = as_corrected(truth) if isinstance(truth, Path) else truth
        predicted, true, one_grid = read_pair(own, truth, naming)
        regridded += [] if one_grid else [case]
        voxels = comparable(predicted.voxels, true.voxels, naming)
        values = _values_in(*voxels)
        if len(values) > MAX_LABELS:
            raise Refused(f"Case {case} has {len(values)} values, so one of its files is no mask.")
        labels |= {value: f"label_{value}" for value in values - labels.keys()}
        groups = {FOREGROUND: values, **groups_of(labels, regions)}
        scored = _score_groups(case, voxels, groups, true, rules, tolerance_mm)
        found |= {(case, s.label): s for s in scored}
        if measurements and named == CAROTID_LABELS:
            own_sides, their_sides = measure_pair(
                case, result, *as_carotids(predicted, true, naming)
            )
            predicted_sides |= own_sides
            true_sides |= their_sides
        if progress:
            progress(done, len(pairs))

    label_names = [name for _, name in sorted(labels.items())]
    names = list(dict.fromkeys([*label_names, *regions, FOREGROUND]))
    empty = np.zeros((1, 1, 1), bool)  # for a value that first turned up in a later case
    scores = [
        found.get((case, name)) or score(case, name, empty, empty, true, rules)
        for case in pairs
        for name in names
    ]
    unknown = sorted(labels.keys() - named.keys()) if named else []
    notes = {
        "Not scored, having no true mask": unscored,
        "Scored as the model made them, not as they were edited": edited,
        "On two different grids, so placed by position in the patient": regridded,
        "Values that are none of the labels": list(map(str, unknown)),
    }
    sides = (predicted_sides, true_sides)
    return evaluation_of(
        scores,
        label_names,
        numbers,
        convention,
        synthetic=naming.synthetic,
        surface_tolerance_mm=tolerance_mm,
        warnings=[f"{note}: {listed(items)}." for note, items in notes.items() if items]
        + naming.notes,
        carotid=agreement(*sides, numbers, "true masks") if true_sides else None,
    )


def _score_groups(
    case: str,
    voxels: tuple[Values, Values],
    groups: Mapping[str, Collection[int]],
    grid: Volume,
    rules: Rules,
    tolerance_mm: float,
) -> Iterator[Score]:
    """Groups of the same values, such as a lone label and the foreground, are scored once."""
    scored: dict[frozenset[int], Score] = {}
    for name, values in groups.items():
        if (key := frozenset(values)) not in scored:
            predicted, true = (_any_of(mask, values) for mask in voxels)
            scored[key] = score(case, name, predicted, true, grid, rules, tolerance_mm)
        yield scored[key].model_copy(update={"label": name})


def _values_in(*masks: Values) -> set[int]:
    return {int(value) for mask in masks for value in np.unique(mask[mask > 0])}


def _any_of(mask: Values, values: Collection[int]) -> Mask:
    """Several times quicker than `np.isin` for a few values."""
    member = np.zeros(mask.shape, bool)
    for value in values:
        member |= mask == value
    return member
