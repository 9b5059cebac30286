"""Measures masks that a user already has, for one scan or for a cohort."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from app.cohort.record import Outcome, attempt
from app.cohort.table import write_tables
from model.cases.case import Case
from model.errors import Refused
from model.folder import ModelFolder
from model.model_input import load_scan
from model.report.measure import measure
from model.report.schema import Report
from model.results.corrected import read_drawn
from model.results.edits import as_corrected
from model.results.record import load_records
from model.scans.labels import MaskFiles
from model.suitability import check_values


def measure_drawn(
    mask: MaskFiles,
    scan: Sequence[Path],
    series: str | None,
    model: ModelFolder,
    labels: str | None,
) -> Report:
    """`labels` is the mask's own numbering, if that is not the model's."""
    read = load_scan(scan, model.card, series)
    check_values(read, model.card)
    return measure(read_drawn(mask, read, model.card.labels, labels), read, model)


def measure_cohort(
    cases: Sequence[Case],
    masks: dict[str, MaskFiles],
    model: ModelFolder,
    labels: str | None,
    out: Path,
    on_outcome: Callable[[Outcome], None],
    on_table_kept: Callable[[Path], None],
) -> list[Outcome]:
    """Writes a cohort's tables, and nothing else, to `out`. The `masks` are by case id."""

    def measured(case: Case) -> Outcome:
        if not case.sources:
            raise Refused(f"Its row in {case.path.name} has no path.")
        if not (mask := masks.get(case.id)):
            raise Refused("No mask is named after this scan.")
        mask = as_corrected(mask) if isinstance(mask, Path) else mask
        return Outcome(case, Path(), measure_drawn(mask, case.sources, case.series, model, labels))

    if load_records(out):
        raise Refused(f"{out} holds results of `segment` and their tables; choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    outcomes = []
    try:
        for case in cases:
            outcomes.append(attempt(Path(), case, partial(measured, case)))
            on_outcome(outcomes[-1])
    finally:
        if outcomes:
            write_tables(outcomes, out, on_table_kept)
    return outcomes
