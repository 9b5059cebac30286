"""Makes a saved result's report follow a corrected mask, and drops the exports that no longer do.

The model's own mask and report are kept beside the current ones, so a correction can be undone.
Each function that changes the report returns the names of the exports that it removed.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from model.atomic import replacing
from model.errors import Refused
from model.report.carotid.schema import DEFINITIONS
from model.report.correction import Correction
from model.report.measure import remeasure
from model.report.schema import MASK_FILE, REPORT_FILE, Report
from model.results.corrected import report_on, with_overrides
from model.results.edits import DECISION_FILE, SEG_NRRD_FILE
from model.results.exports import EXPORTS
from model.results.saved import PREDICTED_MASK_FILE, SavedResult, read_report, write_report
from model.scans.labels import read_labels

PREDICTED_REPORT_FILE = "report.predicted.json"
EARLIER_REPORT_FILE = "report.definitions-{}.json"
EARLIER_DECISION_FILE = "review.earlier.json"


def keep_prediction(folder: Path) -> None:
    """Call it while the folder's mask is still the model's."""
    if not (folder / PREDICTED_MASK_FILE).exists():
        _copy(folder / MASK_FILE, folder / PREDICTED_MASK_FILE)


def same_labels(mask: Path, original: Path, report: Report) -> bool:
    """Whether `mask` is only the `original` saved again, perhaps cropped or in another format."""
    try:
        before = read_labels(original, names=report.model.labels)
        return np.array_equal(read_labels(mask, before, report.model.labels).voxels, before.voxels)
    except Refused:
        return False


def revise(result: SavedResult, correction: Correction | None) -> set[str]:
    """Without a correction, goes back to the model's report."""
    _report_again(result, correction)
    return _remove_exports(result.folder, keep=result.edited_mask)


def earlier_definitions(report: Report) -> int | None:
    """The version of the carotid definitions that it follows, unless that is today's."""
    carotid = report.carotid
    return carotid.definitions if carotid and carotid.definitions != DEFINITIONS else None


def update_definitions(result: SavedResult) -> set[str]:
    """Measures the same mask under today's definitions, and keeps the earlier report."""
    folder, before = result.folder, result.report
    mask, scan = result.mask, result.scan  # either may be refused, which must cost nothing
    _copy(folder / REPORT_FILE, folder / EARLIER_REPORT_FILE.format(earlier_definitions(before)))
    removed = _remove_exports(folder, keep=SEG_NRRD_FILE)
    if result.edited_mask or before.correction:
        _report_again(result, before.correction or Correction(revision=1, mask_edited=True))
    else:  # what only the network could say of its mask still holds
        kept = ("volume_ranges_ml", "uncertainty_score", "seconds")
        report = remeasure(before, mask, scan)
        _save_report(result, report.model_copy(update={key: getattr(before, key) for key in kept}))
    return removed


def clear(folder: Path) -> None:
    """Before a new prediction: removes the mask first, and then all that was made from it."""
    earlier = [file.name for file in folder.glob(EARLIER_REPORT_FILE.format("*"))]
    _remove(folder, [MASK_FILE, PREDICTED_MASK_FILE, PREDICTED_REPORT_FILE, *earlier])
    _remove_exports(folder, keep=None)
    if (folder / DECISION_FILE).exists():  # it was made on another mask
        (folder / DECISION_FILE).replace(folder / EARLIER_DECISION_FILE)


def _report_again(result: SavedResult, correction: Correction | None) -> None:
    predicted = result.folder / PREDICTED_REPORT_FILE
    if not predicted.exists():
        _copy(result.folder / REPORT_FILE, predicted)
    report = read_report(predicted)
    if result.edited_mask:
        report = report_on(result.mask, result.scan, report)
    if correction and correction.overrides:
        report = with_overrides(report, result.mask, result.scan, correction.overrides)
    _save_report(result, report.model_copy(update={"correction": correction}))


def _save_report(result: SavedResult, report: Report) -> None:
    write_report(report, result.folder)
    result.report = report


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        draft.write_bytes(source.read_bytes())


def _remove_exports(folder: Path, keep: str | None) -> set[str]:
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
