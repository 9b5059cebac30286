"""What the values in the two folders' masks stand for."""

from dataclasses import dataclass, replace
from pathlib import Path

from model.card import ModelCard
from model.labels import LabelMapping, LabelScheme, describe
from model.report.schema import MASK_FILE, REPORT_FILE
from model.results.saved import read_report
from model.tasks import TASKS, regions_for
from model.train.dataset.description import read_description
from model.train.evaluate.conventions import Convention


@dataclass(frozen=True)
class LabelNames:
    predicted: LabelScheme
    true: LabelScheme
    mapping: LabelMapping  # of true values to predicted ones
    synthetic: bool
    notes: list[str]


def find_label_names(
    a_prediction: Path,
    true_dir: Path,
    card: ModelCard | None,
    convention: Convention,
    true_names: str | None,
) -> LabelNames:
    """From the model, else a prediction's report, else dataset.json, else the convention's task.

    True masks that nothing names are numbered as the model's training masks were.
    """
    report = a_prediction.with_name(REPORT_FILE)
    segmented = a_prediction.name == MASK_FILE and report.exists()
    summary = read_report(report).model if segmented and not card else None
    model, stored = (
        card or summary,
        card.training_data.labels if card else summary and summary.training_labels,
    )
    inside = (true_dir / "dataset.json").exists()
    description = read_description(true_dir if inside else true_dir.absolute().parent)
    given = LabelScheme.parse(true_names) if true_names else description.scheme()
    true = given or (LabelScheme.of_stored(stored) if stored else LabelScheme())

    labels, regions = (model.labels, model.regions) if model else (true.names, true.regions)
    if convention != "default":
        labels = labels or TASKS[convention].labels or {}
        regions = regions or regions_for(convention, labels)
    true = replace(true, names=true.names or labels)
    mapping = LabelMapping.between(true, labels)
    note = f"The true masks were read as in training: {describe(true.names)} (see --labels)."
    return LabelNames(
        LabelScheme(
            labels, regions, left_out=true.left_out, numbered=true.numbered and not mapping.changes
        ),
        true,
        mapping,
        bool(description.synthetic or (model and model.synthetic)),
        [note] if mapping.changes and not given else [],
    )
