"""What the values in the two folders' masks stand for."""

from dataclasses import dataclass
from pathlib import Path

from model.card import ModelCard
from model.errors import Refused
from model.report.schema import MASK_FILE, REPORT_FILE
from model.results.saved import read_report
from model.tasks import TASKS, Task, regions_for
from model.train.dataset.description import read_description
from model.train.dataset.meaning import meaning_of
from model.train.evaluate.conventions import Convention
from model.train.options import Options


@dataclass(frozen=True)
class Naming:
    """Labels are by value, and empty if nothing names them."""

    labels: dict[int, str]  # in the predictions
    true_labels: dict[int, str]
    renumbered: dict[int, int]  # true values whose names have another value in the predictions
    regions: dict[str, tuple[int, ...]]
    ignored: int | None  # the true value of voxels that nobody labelled
    synthetic: bool


def find_naming(
    a_prediction: Path,
    true_dir: Path,
    card: ModelCard | None,
    convention: Convention,
    true_names: str | None,
) -> Naming:
    """From the model, else a prediction's report, else dataset.json, else the convention's task."""
    report = a_prediction.with_name(REPORT_FILE)
    segmented = a_prediction.name == MASK_FILE and report.exists()
    model = card or (read_report(report).model if segmented else None)
    inside = (true_dir / "dataset.json").exists()
    description = read_description(true_dir if inside else true_dir.absolute().parent)
    dataset = meaning_of(description, [], Options(labels=true_names), Task())
    labels, regions = (model.labels, model.regions) if model else (dataset.names, dataset.regions)
    if convention != "default":
        labels = labels or TASKS[convention].labels or {}
        regions = regions or regions_for(convention, labels)
    true_labels = dataset.names or labels
    renumbered = _renumbered(true_labels, labels)
    if dataset.ignored:
        true_labels = true_labels | {dataset.ignored: "ignore"}
    synthetic = description.synthetic or bool(model and model.synthetic)
    return Naming(labels, true_labels, renumbered, regions, dataset.ignored, synthetic)


def _renumbered(true_labels: dict[int, str], labels: dict[int, str]) -> dict[int, int]:
    """A true label whose name the model lacks keeps its value."""
    value_of = {name.casefold(): value for value, name in labels.items()}
    new = {value: value_of.get(name.casefold(), value) for value, name in true_labels.items()}
    if len(set(new.values())) < len(new):
        raise Refused(
            f"The true labels, {true_labels}, match the model's, {labels}, neither by"
            " name nor by value."
        )
    return {old: value for old, value in new.items() if old != value}
