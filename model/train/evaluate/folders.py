"""Scores a folder of predicted masks against a folder of true ones."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

import numpy as np

from model.card import ModelCard, groups_of
from model.errors import Refused, listed
from model.results.edits import as_corrected, as_predicted
from model.scans.volume import Volume
from model.train.evaluate.conventions import RULES, Convention, Rules
from model.train.evaluate.label_names import find_label_names
from model.train.evaluate.mask_pair import Values, comparable, read_pair
from model.train.evaluate.metrics import Mask
from model.train.evaluate.pairing import pair_masks, predictions_in
from model.train.evaluate.scores import Evaluation, Score, score, spread, summarise

FOREGROUND = "foreground"
MAX_LABELS = 255


def evaluate_folders(
    predicted_dir: Path,
    true_dir: Path,
    *,
    cases: Collection[str] | None = None,
    card: ModelCard | None = None,
    true_names: str | None = None,
    convention: Convention = "default",
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Each of `cases` (by default, each true mask) needs a prediction.

    `card` names the labels; `true_names` does for true masks, as training's `--labels` does.
    """
    predictions = predictions_in(predicted_dir)
    naming = find_label_names(predictions[0][1], true_dir, card, convention, true_names)
    named = naming.predicted.names
    structures = {*named.values(), *naming.true.names.values(), *naming.true.left_out}
    pairs, unscored = pair_masks(predictions, predicted_dir, true_dir, cases, structures)
    labels, regions, rules = dict(named), naming.predicted.regions, RULES[convention]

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
        found |= {(case, s.label): s for s in _score_groups(case, voxels, groups, true, rules)}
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
    summary = {name: summarise(scores[i :: len(names)]) for i, name in enumerate(names)}
    mean = spread(dice.mean for name in label_names if (dice := summary[name].dice))
    unknown = sorted(labels.keys() - named.keys()) if named else []
    notes = {
        "Not scored, having no true mask": unscored,
        "Scored as the model made them, not as they were edited": edited,
        "On two different grids, so placed by position in the patient": regridded,
        "Values that are none of the labels": list(map(str, unknown)),
    }
    return Evaluation(
        convention=convention,
        rules=rules,
        synthetic=naming.synthetic,
        mean_dice=mean.mean if mean else None,
        summary=summary,
        warnings=[f"{note}: {listed(items)}." for note, items in notes.items() if items]
        + naming.notes,
        scores=scores,
    )


def _score_groups(
    case: str,
    voxels: tuple[Values, Values],
    groups: Mapping[str, Collection[int]],
    grid: Volume,
    rules: Rules,
) -> Iterator[Score]:
    """Groups of the same values, such as a lone label and the foreground, are scored once."""
    scored: dict[frozenset[int], Score] = {}
    for name, values in groups.items():
        if (key := frozenset(values)) not in scored:
            predicted, true = (_any_of(mask, values) for mask in voxels)
            scored[key] = score(case, name, predicted, true, grid, rules)
        yield scored[key].model_copy(update={"label": name})


def _values_in(*masks: Values) -> set[int]:
    return {int(value) for mask in masks for value in np.unique(mask[mask > 0])}


def _any_of(mask: Values, values: Collection[int]) -> Mask:
    """Several times quicker than `np.isin` for a few values."""
    member = np.zeros(mask.shape, bool)
    for value in values:
        member |= mask == value
    return member
