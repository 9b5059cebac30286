"""A reader's mask, and the report that follows from it."""

from dataclasses import replace

from model.labels import LabelMapping, LabelScheme
from model.report.measure import remeasure
from model.report.schema import Report
from model.scans.labels import MaskFiles, read_labels
from model.scans.scan import Scan
from model.scans.volume import Volume


def read_drawn(files: MaskFiles, scan: Scan, labels: dict[int, str], own: str | None) -> Volume:
    """On the scan's grid and numbered as `labels`, from its `own` numbering if that is given."""
    scheme = LabelScheme.parse(own) if own else LabelScheme(labels)
    drawn = read_labels(files, scan, scheme)
    return replace(drawn, voxels=LabelMapping.between(scheme, labels).apply(drawn.voxels))


def report_on(mask: Volume, scan: Scan, predicted: Report) -> Report:
    return remeasure(predicted, mask, scan).model_copy(update={"seconds": predicted.seconds})
