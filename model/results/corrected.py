"""A reader's mask and overrides, and the report that follows from them."""

from dataclasses import replace

from model.errors import Refused
from model.labels import LabelMapping, LabelScheme
from model.report.carotid.schema import DEFINITIONS
from model.report.correction import Overrides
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


def with_overrides(report: Report, mask: Volume, scan: Scan, overrides: Overrides) -> Report:
    """They replace any that `report` has."""
    if not (overrides or report.automatic_carotid):
        return report
    if report.carotid is None:
        raise Refused("Only a carotid result has values to overrule.")
    from model.report.carotid.measure import measure_carotid  # which other models are spared
    from model.report.carotid.overrule import overrule

    carotid = automatic = report.automatic_carotid or report.carotid
    if overrides:
        if automatic.definitions != DEFINITIONS:
            automatic = measure_carotid(mask, scan.volume)
        carotid = overrule(automatic, mask, scan.volume, {str(n): o for n, o in overrides.items()})
    warnings = [warning for warning in report.warnings if warning not in report.carotid.warnings]
    return report.model_copy(
        update={
            "carotid": carotid,
            "automatic_carotid": automatic if overrides else None,
            "warnings": warnings + carotid.warnings,
        }
    )
