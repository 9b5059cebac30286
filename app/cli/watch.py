"""Shows a cohort as it runs: bars for the cases under way, and a line for each that ends."""

from dataclasses import replace
from pathlib import Path

from rich.progress import TaskID

from app.cohort.driver import Cohort
from app.cohort.faults import printable
from app.cohort.record import Outcome
from model.cases.case import Case
from model.cases.find import find_cases
from model.console import bars
from model.errors import Refused, listed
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
    with progress:
        outcomes = replace(
            cohort, on_progress=on_progress, on_outcome=on_outcome, on_table_kept=_say_kept
        ).run(cases)

    table = cohort.out / TABLE_FILE
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if errors and several:
        raise Refused(f"{len(errors)} of {len(cases)} scans failed; {table} gives each cause.")
    if errors:
        raise Refused(errors[0])
    print(f"The table is in {table}")


def _say_masks(masks: list[Path]) -> None:
    names = listed([mask.name for mask in masks])
    print(printable(f"Passed over {len(masks)} file(s) named as masks: {names}"))


def _say_kept(table: Path) -> None:
    print(printable(f"{TABLE_FILE} was not as a run had left it, so it is kept as {table}"))


def _lines(outcome: Outcome) -> list[str]:
    if outcome.report is None:
        return [f"{outcome.case.id}: failed. {outcome.error}"]
    state = "edited" if outcome.edited else "segmented" if outcome.segmented else "already done"
    volumes = ", ".join(f"{name} {ml:.3f} mL" for name, ml in outcome.report.volumes_ml.items())
    warnings = outcome.report.warnings if outcome.segmented else []
    return [f"{outcome.case.id}: {state}. {volumes}", *(f"  {warning}" for warning in warnings)]
