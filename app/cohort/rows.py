"""A cohort's outcomes as rows: one for each scan, or one for each artery."""

import re
from collections.abc import Collection, Sequence

from app.cohort.record import Outcome
from model.cases.case import Case
from model.report.table import report_row
from model.tables import Cell, Row, plain_header

_SIDES = ("left", "right", "unknown_side")
_OF_THE_SCAN = (
    *("status", "error", "edited", "review_status", "model", "model_sha256", "synthetic"),
    *("software_version", "carotid_definitions"),
)
_NEGATIVE_NUMBER = re.compile(r"-\d{1,15}(\.\d+)?")


def scan_rows(outcomes: Sequence[Outcome]) -> list[Row]:
    return with_list_columns([(one.case, _scan_row(one)) for one in outcomes], after="path")


def artery_rows(outcomes: Sequence[Outcome]) -> list[Row]:
    """Every scan of a carotid cohort has a left and a right one, even if it failed."""
    if not any(one.report and one.report.carotid for one in outcomes):
        return []
    rows = []
    for outcome in outcomes:
        scan = _scan_row(outcome)
        about = {name: scan.get(name) for name in _OF_THE_SCAN}
        for side in _SIDES:
            own = {k.removeprefix(f"{side}_"): v for k, v in scan.items() if k.startswith(side)}
            if own or side != "unknown_side":
                rows.append((outcome.case, {"id": scan["id"], "side": side, **about, **own}))
    return with_list_columns(rows, after="side")


def with_list_columns(rows: Sequence[tuple[Case, Row]], after: str) -> list[Row]:
    """Puts the list's own columns `after` one of ours, and renames those that we use too."""
    ours = {plain_header(name) for _, row in rows for name in row}
    theirs = dict.fromkeys(name for case, _ in rows for name, _ in case.columns)
    titles = {name: _title(name, ours, theirs) for name in theirs}
    joined = []
    for case, row in rows:
        cells, at, own = list(row.items()), list(row).index(after) + 1, dict(case.columns)
        listed = [(title, _as_cell(own.get(name))) for name, title in titles.items()]
        joined.append(dict([*cells[:at], *listed, *cells[at:]]))
    return joined


def _title(name: str, ours: Collection[str], theirs: Collection[str]) -> str:
    title = name
    while plain_header(title) in ours or (title != name and title in theirs):
        title = f"list_{title}"
    return title


def _as_cell(text: str | None) -> Cell:
    """As text, a negative number would get the apostrophe that guards against formulas."""
    if text and _NEGATIVE_NUMBER.fullmatch(text):
        return float(text) if "." in text else int(text)
    return text


def _scan_row(outcome: Outcome) -> Row:
    row: Row = {
        "id": outcome.case.id,
        "status": "succeeded" if outcome.report else "failed",
        "error": outcome.error,
        "path": str(outcome.case.path),
    }
    if outcome.report:
        row |= {"folder": outcome.folder.name, "edited": outcome.edited}
        row |= report_row(outcome.report)
        decision = outcome.decision
        row |= {
            "review_status": decision.status or "open",
            "reader": decision.reader,
            "review_note": decision.note,
        }
    return row
