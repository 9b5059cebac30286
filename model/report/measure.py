"""A mask and its scan in, the report out: for the network's masks and corrected ones alike."""

from collections.abc import Sequence
from statistics import mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model import __version__
from model.card import CAROTID_LABELS
from model.errors import Refused
from model.folder import ModelFolder
from model.report.carotid.doubt import lasting_doubts, withhold
from model.report.schema import FINE_TUNED_WARNING, SYNTHETIC_WARNING, ModelSummary, Report
from model.scans.scan import Scan
from model.scans.volume import Volume
from model.suitability import check_modality, unlike_training

EMPTY_WARNING = "The mask is empty: nothing was segmented."


def measure(mask: Volume, scan: Scan, folder: ModelFolder, shifted: Volume | None = None) -> Report:
    """`mask` lies on the scan's grid and holds the model's label values.

    A predicted carotid mask comes with the one from `shifted` windows, and is then doubted as a
    reader's mask is not.
    """
    card = folder.card
    check_modality(scan, card)
    foreground = mask.voxels != 0
    warnings = [FINE_TUNED_WARNING if card.parent else SYNTHETIC_WARNING] if card.synthetic else []
    unlike = unlike_training(
        scan, card, foreground, folder.locator.card if folder.locator else None
    )
    warnings += [*card.warnings, *scan.warnings, *unlike]
    report = _report(mask, foreground, scan, summarise(folder), warnings)
    if report.carotid and shifted:
        from model.report.plausibility import withhold_doubtful

        report.carotid = withhold_doubtful(report.carotid, shifted, scan.volume, card)
    return _with_carotid_warnings(report)


def remeasure(report: Report, mask: Volume, scan: Scan) -> Report:
    """The report for an edited mask, without the model's folder.

    The scan's warnings stay, and so does the doubt about a carotid that was not edited.
    """
    stale = {EMPTY_WARNING, *(report.carotid.warnings if report.carotid else ())}
    warnings = [warning for warning in report.warnings if warning not in stale]
    again = _report(mask, mask.voxels != 0, scan, report.model, warnings)
    again.inference = report.inference
    if report.carotid and again.carotid:
        before = report.automatic_carotid or report.carotid
        doubts = lasting_doubts(before, report.volumes_ml["plaque"], again.carotid)
        again.carotid = withhold(again.carotid, doubts)
    return _with_carotid_warnings(again)


def add_ranges(report: Report, counts: Sequence[tuple[int, int]], voxel_ml: float) -> None:
    """`counts` are the voxels surely and possibly in each of the report's volumes, in order."""
    for (name, volume_ml), (low, high) in zip(report.volumes_ml.items(), counts, strict=True):
        low_ml, high_ml = _as_ml(low, voxel_ml), _as_ml(high, voxel_ml)
        report.volume_ranges_ml[name] = min(low_ml, volume_ml), max(high_ml, volume_ml)
    ranges = [report.volume_ranges_ml[name] for name in report.model.labels.values()]
    doubtful_shares = [1 - low / high for low, high in ranges if high]
    report.uncertainty_score = round(mean(doubtful_shares), 4) if doubtful_shares else None


def summarise(folder: ModelFolder) -> ModelSummary:
    card = folder.card
    return ModelSummary(
        name=folder.name,
        sha256=folder.weights_sha256,
        synthetic=card.synthetic,
        channels=card.channel_names,
        labels=card.labels,
        regions=card.regions,
        training_labels=card.training_data.labels,
    )


def _report(
    mask: Volume,
    foreground: NDArray[np.bool_],
    scan: Scan,
    model: ModelSummary,
    warnings: list[str],
) -> Report:
    volumes_ml = _volumes_ml(mask.voxels[foreground], mask.voxel_ml, model)
    report = Report(model=model, scan=scan.describe(), volumes_ml=volumes_ml, warnings=warnings)
    report.software_version = __version__
    if not any(volumes_ml.values()):
        report.warnings.append(EMPTY_WARNING)
    if model.labels == CAROTID_LABELS:
        from model.report.carotid.measure import measure_carotid

        report.carotid = measure_carotid(mask, scan.volume)
    return report


def _with_carotid_warnings(report: Report) -> Report:
    report.warnings += report.carotid.warnings if report.carotid else []
    return report


def _volumes_ml(values: NDArray[Any], voxel_ml: float, model: ModelSummary) -> dict[str, float]:
    counts = {label: int(np.count_nonzero(values == label)) for label in model.labels}
    if sum(counts.values()) < values.size:
        stray = values[~np.isin(values, list(counts))][0]
        known = ", ".join(f"{value} {name}" for value, name in model.labels.items())
        raise Refused(f"The mask holds the value {stray}, but the model's labels are {known}.")
    return {
        name: _as_ml(sum(counts[label] for label in labels), voxel_ml)
        for name, labels in model.groups.items()
    }


def _as_ml(voxels: int, voxel_ml: float) -> float:
    """To a thousandth of a cubic millimetre, which hides only the spacing's rounding."""
    return round(voxels * voxel_ml, 6)
