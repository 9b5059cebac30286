"""One case's result folder over many runs: what is done, what was edited, what may be replaced."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from app.cohort.case import Case, file_sha256
from app.cohort.outcome import Outcome
from app.cohort.record import Record
from model.atomic import replacing
from model.errors import Refused
from model.report.carotid.schema import DEFINITIONS
from model.report.measure import remeasure
from model.report.schema import MASK_FILE, REPORT_FILE, Report
from model.results.exports import EXPORTS, available, write_export
from model.results.saved import SavedResult, read_report
from model.scans.scan import Scan

PREDICTED_REPORT_FILE = "report.predicted.json"
EARLIER_REPORT_FILE = "report.definitions-{}.json"
SEG_NRRD_FILE = EXPORTS["seg_nrrd"].filename
_NOT_MEASURED_AGAIN = (
    "These values follow version {} of the carotid definitions, not today's version {}: the scan"
    " has moved or changed, so its mask could not be measured again."
)


def edited_mask(folder: Path, record: Record) -> str | None:
    """The mask file, if any, that is no longer as it was written."""
    edited = [
        name
        for name in (MASK_FILE, SEG_NRRD_FILE)
        if (folder / name).exists() and file_sha256(folder / name) != record.written.get(name)
    ]
    if len(edited) > 1:
        raise Refused(f"Both {' and '.join(edited)} in {folder} were edited; move one away.")
    return edited[0] if edited else None


def is_whole(folder: Path) -> bool:
    return (folder / MASK_FILE).exists() and (folder / REPORT_FILE).exists()


def other_input(folder: Path, record: Record, case: Case) -> str | None:
    """How the scan differs from the one that was segmented, if it does."""
    if record.stamp != case.stamp and record.digest != case.digest:
        return "the scan's files have changed"
    if case.series not in (None, record.case.series) and (folder / REPORT_FILE).exists():
        # Another rule may well pick the same series.
        result = SavedResult(folder, case.sources, case.series)
        before, now = result.report.scan, result.scan.describe()
        if any(now[key] != before[key] for key in ("series", "affine_lps_mm", "value_range")):
            return "another series is asked for"
    return None


def publish(draft: Path, folder: Path, case: Case) -> Record:
    """Moves a new result in. The mask goes first and comes last, so a crash leaves work to redo."""
    record = Record(case, case.stamp, case.digest, {MASK_FILE: file_sha256(draft / MASK_FILE)})
    if not folder.exists():
        record.save(draft)
        draft.rename(folder)
        return record
    _remove(folder, [MASK_FILE, PREDICTED_REPORT_FILE, *(e.filename for e in EXPORTS.values())])
    _remove(folder, [file.name for file in folder.glob(EARLIER_REPORT_FILE.format("*"))])
    record.save(folder)
    for file in sorted(draft.iterdir(), key=lambda file: file.name == MASK_FILE):
        file.replace(folder / file.name)
    return record


def reopen(
    folder: Path, record: Record, exports: Iterable[str] = (), scan: Scan | None = None
) -> Outcome:
    """Makes the report and the exports describe the mask, which a user may have edited."""
    case, edited = record.case, edited_mask(folder, record)
    result = SavedResult(folder, case.sources, case.series, edited)
    if scan:
        result.scan = scan
    wanted = set(exports)
    edit = file_sha256(folder / edited) if edited else None
    if edit != record.edit:
        _report_again(result)
        wanted |= _remove_exports(folder, keep=edited)
        record = replace(record, edit=edit)
        record.save(folder)
    if (carotid := result.report.carotid) and carotid.definitions != DEFINITIONS:
        if _still_has_scan(folder, record):
            _copy(folder / REPORT_FILE, folder / EARLIER_REPORT_FILE.format(carotid.definitions))
            wanted |= _remove_exports(folder, keep=SEG_NRRD_FILE)
            (_report_again if edited else _measure_prediction_again)(result)
        else:
            note = _NOT_MEASURED_AGAIN.format(carotid.definitions, DEFINITIONS)
            result.report.warnings.append(note)
    for name in available(result.report):
        if name in wanted and not (folder / EXPORTS[name].filename).exists():
            file = write_export(name, result)
            if file.name == SEG_NRRD_FILE:
                record = replace(record, written=record.written | {file.name: file_sha256(file)})
                record.save(folder)
    return Outcome(case, folder, result.report, edited=bool(edited))


def _report_again(result: SavedResult) -> None:
    predicted = result.folder / PREDICTED_REPORT_FILE
    if not predicted.exists():
        _copy(result.folder / REPORT_FILE, predicted)
    report = read_report(predicted)
    if result.edited_mask:
        report = remeasure(report, result.mask, result.scan)
        report.warnings.append(f"These values are those of {result.edited_mask} as it was edited.")
    _save_report(result, report)


def _still_has_scan(folder: Path, record: Record) -> bool:
    try:
        return not other_input(folder, record, record.case)
    except (Refused, OSError):
        return False


def _measure_prediction_again(result: SavedResult) -> None:
    """The mask is the same, so what only the network could say of it still holds."""
    before = result.report
    kept = ("volume_ranges_ml", "uncertainty_score", "seconds")
    report = remeasure(before, result.mask, result.scan)
    _save_report(result, report.model_copy(update={name: getattr(before, name) for name in kept}))


def _save_report(result: SavedResult, report: Report) -> None:
    with replacing(result.folder / REPORT_FILE) as draft:
        draft.write_text(report.model_dump_json(indent=2), encoding="utf-8")
    result.report = report


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        draft.write_bytes(source.read_bytes())


def _remove_exports(folder: Path, keep: str | None) -> set[str]:
    """Returns the names of those that were there."""
    stale = {
        name: kind.filename
        for name, kind in EXPORTS.items()
        if kind.filename != keep and (folder / kind.filename).exists()
    }
    _remove(folder, stale.values())
    return set(stale)


def _remove(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        (folder / name).unlink(missing_ok=True)
