"""The folder that `segment` wrote, as a dataset: its scans, with their masks as corrected."""

from collections.abc import Iterator
from pathlib import Path

from model.cases.case import Case
from model.console import say
from model.errors import Refused
from model.report.schema import MASK_FILE, REPORT_FILE
from model.results.edits import as_corrected, edited_mask, read_decision
from model.results.record import load_records
from model.results.saved import read_report
from model.train.dataset.description import Description


def describe_results(root: Path) -> Description | None:
    """What a dataset.json would say of them; None if `root` holds none."""
    reports = [folder / REPORT_FILE for folder in load_records(root)]
    models = [read_report(report).model for report in reports if report.exists()]
    if any((m.labels, m.channels) != (models[0].labels, models[0].channels) for m in models):
        raise Refused(f"The results in {root} come from models with different labels or channels.")
    return Description.model_validate(models[0].as_dataset()) if models else None


def labelled_results(root: Path) -> Iterator[tuple[Case, Path]]:
    """Those that a reader rejected are left out."""
    rejected = unread = 0
    for folder, record in load_records(root).items():
        status = read_decision(folder).status
        if status == "rejected":
            rejected += 1
        elif (mask := as_corrected(folder / MASK_FILE)).exists():
            unread += status != "accepted" and not edited_mask(folder, record)
            yield record.case, mask
    if rejected:
        say(f"{rejected} rejected result(s) are left out.")
    if unread:
        say(f"Warning: {unread} mask(s) are the model's own, neither corrected nor accepted.")
