"""One case's result folder over many runs: what is done, what was edited, what may be replaced."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from app.cohort.contents import Contents
from app.cohort.faults import printable
from app.cohort.record import Outcome
from model.errors import Refused
from model.report.carotid.schema import DEFINITIONS
from model.report.correction import Correction
from model.report.schema import MASK_FILE, REPORT_FILE
from model.results import revisions
from model.results.edits import (
    SEG_NRRD_FILE,
    changed_masks,
    edited_mask,
    file_sha256,
    read_decision,
)
from model.results.exports import EXPORTS, available, write_export
from model.results.record import Record
from model.results.saved import PREDICTED_MASK_FILE, SavedResult, read_report
from model.scans.scan import Scan

# Each mask that a user may edit, and those that it may have been made from.
_ORIGINALS = {MASK_FILE: [PREDICTED_MASK_FILE], SEG_NRRD_FILE: [MASK_FILE, PREDICTED_MASK_FILE]}
_NOT_MEASURED_AGAIN = (
    "These values follow version {} of the carotid definitions, not today's version {}: the scan"
    " has moved or changed, so its mask could not be measured again."
)


def accept_resaved(folder: Path, record: Record) -> Record:
    """A mask that was saved again with the same labels counts as the one that was written."""
    changed = changed_masks(folder, record) if (folder / REPORT_FILE).exists() else {}
    for name, sha256 in changed.items():
        if sha256 != record.edit:
            report = read_report(folder / REPORT_FILE)
            originals = filter(Path.exists, (folder / each for each in _ORIGINALS[name]))
            if any(revisions.same_labels(folder / name, each, report) for each in originals):
                record = record.replace(written=record.written | {name: sha256})
                record.save(folder)
    return record


def is_whole(folder: Path) -> bool:
    return (folder / MASK_FILE).exists() and (folder / REPORT_FILE).exists()


def other_input(folder: Path, record: Record, now: Contents) -> str | None:
    """How the scan differs from the one that was segmented, if it does."""
    if record.stamp != now.stamp and not now.is_as_in(record):
        return "the scan's files have changed"
    if now.case.series not in (None, record.case.series) and (folder / REPORT_FILE).exists():
        # Another rule may well pick the same series.
        result = SavedResult(folder, now.case.sources, now.case.series)
        before, after = result.report.scan, result.scan.describe()
        if any(after[key] != before[key] for key in ("series", "affine_lps_mm", "value_range")):
            return "another series is asked for"
    return None


def publish(draft: Path, folder: Path, scan: Contents) -> Record:
    """Moves a new result in. The mask goes first and comes last, so a crash leaves work to redo."""
    record = Record(
        case=scan.case,
        stamp=scan.stamp,
        digest=scan.digest,
        images_digest=scan.images_digest,
        written={MASK_FILE: file_sha256(draft / MASK_FILE)},
        first_file=scan.first_image,
    )
    revisions.keep_prediction(draft)
    if not folder.exists():
        record.save(draft)
        draft.rename(folder)
        return record
    revisions.clear(folder)
    record.save(folder)
    for file in sorted(draft.iterdir(), key=lambda file: file.name == MASK_FILE):
        file.replace(folder / file.name)
    return record


def reopen(
    folder: Path, record: Record, exports: Iterable[str] = (), scan: Scan | None = None
) -> Outcome:
    """Makes the report and the exports describe the mask, which a user may have edited."""
    case, edited = record.case, edited_mask(folder, record)
    if edited != MASK_FILE and (folder / MASK_FILE).exists():
        revisions.keep_prediction(folder)
    decision = read_decision(folder)
    subject = f"{printable(case.id)}, reported on {datetime.now().astimezone():%Y-%m-%d}"
    result = SavedResult(folder, case.sources, case.series, edited, subject)
    if scan:
        result.scan = scan
    wanted = set(exports)
    edit = file_sha256(folder / edited) if edited else None
    overrides, made = decision.overrides or {}, result.report.correction
    if edit != record.edit or overrides != (made.overrides if made else {}):
        correction = None
        if edit or overrides:
            record = record.replace(revisions=record.revisions + 1)
            correction = Correction(
                revision=record.revisions,
                reader=decision.reader,
                mask_edited=bool(edit),
                overrides=overrides,
            )
        wanted |= revisions.revise(result, correction)
        record = record.replace(edit=edit)
        record.save(folder)
    if (earlier := revisions.earlier_definitions(result.report)) is not None:
        if _still_has_scan(folder, record):
            wanted |= revisions.update_definitions(result)
        else:
            result.report.warnings.append(_NOT_MEASURED_AGAIN.format(earlier, DEFINITIONS))
    for name in available(result.report):
        if name in wanted and not (folder / EXPORTS[name].filename).exists():
            file = write_export(name, result)
            if file.name == SEG_NRRD_FILE:
                record = record.replace(written=record.written | {file.name: file_sha256(file)})
                record.save(folder)
    return Outcome(case, folder, result.report, edited=bool(edited or overrides), decision=decision)


def _still_has_scan(folder: Path, record: Record) -> bool:
    try:
        return not other_input(folder, record, Contents(record.case))
    except (Refused, OSError):
        return False
