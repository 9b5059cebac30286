"""Shows a cohort as it runs: bars for the cases under way, and a line for each that ends."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rich.progress import TaskID

from app.cohort.driver import Cohort
from app.cohort.faults import printable
from app.cohort.measuring import measure_cohort
from app.cohort.record import Outcome
from model.cases.case import Case
from model.cases.find import find_cases
from model.console import bar, bars
from model.errors import Refused, listed
from model.folder import ModelFolder
from model.labels import LabelScheme
from model.report.table import TABLE_FILE
from model.results.record import holds_results


def run_and_show(cohort: Cohort, paths: list[Path], series: str | None) -> None:
    """Raises Refused at the end if any case failed."""
    channels = cohort.backend.model.channels
    cases = find_cases(
        paths, channels, series, skip=holds_results, out=cohort.out, on_masks=_say_masks
    )
    several = len(cases) > 1
    progress = bars()
    whole = progress.add_task("Cohort", total=len(cases), note="", visible=several)
    tasks: dict[str, TaskID] = {}

    def on_progress(case: Case, stage: str, fraction: float) -> None:
        if case.id not in tasks:
            tasks[case.id] = progress.add_task(printable(case.id)[-30:], total=1, note=stage)
        progress.update(tasks[case.id], completed=fraction, note=stage)

    def on_outcome(outcome: Outcome) -> None:
        if outcome.case.id in tasks:
            progress.remove_task(tasks.pop(outcome.case.id))
        done = progress.tasks[0].completed + 1
        progress.update(whole, advance=1, note=f"{done:.0f} of {len(cases)}")
        if several or outcome.report:
            print(*map(printable, _lines(outcome)), sep="\n", flush=True)

    if cohort.backend.model.synthetic:
        print(f"{cohort.backend.model.name} learnt from synthetic scans alone: check its masks.")
    with progress, _unwinding_on_sigterm():
        outcomes = replace(
            cohort, on_progress=on_progress, on_outcome=on_outcome, on_table_kept=_say_kept
        ).run(cases)
    _conclude(outcomes, cohort.out)


def measure_and_show(
    folder: Path,
    paths: list[Path],
    series: str | None,
    model: ModelFolder,
    labels: str | None,
    out: Path,
) -> None:
    """As `run_and_show`, for the masks in `folder`."""
    from model.train.evaluate.pairing import masks_of_scans

    cases = find_cases(paths, model.card.channel_names, series, skip=holds_results, out=out)
    own = LabelScheme.parse(labels).names if labels else {}
    names = {*model.card.labels.values(), *own.values()}
    masks, unused = masks_of_scans([case.id for case in cases], folder, names)
    if not masks:
        raise Refused(
            f"No mask in {folder} is named after one of the scans, such as {cases[0].id}."
        )
    if unused:
        print(printable(f"Passed over {len(unused)} mask(s) that have no scan: {listed(unused)}"))
    with bar("Measuring", len(cases)) as shown, _unwinding_on_sigterm():

        def on_outcome(outcome: Outcome) -> None:
            shown.advance()
            print(*map(printable, _lines(outcome, otherwise="measured")), sep="\n", flush=True)

        outcomes = measure_cohort(cases, masks, model, labels, out, on_outcome, _say_kept)
    _conclude(outcomes, out)


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """A scheduler's SIGTERM then leaves the tables written, as Ctrl+C does."""

    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # a second one must not cut the writing short
        sys.exit(128 + number)

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _conclude(outcomes: list[Outcome], out: Path) -> None:
    table = out / TABLE_FILE
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if errors and len(outcomes) > 1:
        raise Refused(f"{len(errors)} of {len(outcomes)} scans failed; {table} gives each cause.")
    if errors:
        raise Refused(errors[0])
    print(f"The table is in {table}")


def _say_masks(masks: list[Path]) -> None:
    names = listed([mask.name for mask in masks])
    print(printable(f"Passed over {len(masks)} file(s) named as masks: {names}"))


def _say_kept(table: Path) -> None:
    name = table.name.partition(".")[0]
    print(printable(f"{name}.csv was not as a run had left it, so it is kept as {table}"))


def _lines(outcome: Outcome, otherwise: str = "already done") -> list[str]:
    if outcome.report is None:
        return [f"{outcome.case.id}: failed. {outcome.error}"]
    state = "edited" if outcome.edited else "segmented" if outcome.segmented else otherwise
    volumes = ", ".join(f"{name} {ml:.3f} mL" for name, ml in outcome.report.volumes_ml.items())
    warnings = outcome.report.warnings if outcome.segmented else []
    return [f"{outcome.case.id}: {state}. {volumes}", *(f"  {warning}" for warning in warnings)]
