"""Each side's values, from a result's report or by measuring a mask."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from model.errors import Refused
from model.report.carotid.schema import DEFINITIONS, CarotidReport
from model.report.schema import MASK_FILE, REPORT_FILE, Report
from model.results.record import RECORD_FILE, Record, holds_results
from model.results.revisions import PREDICTED_REPORT_FILE
from model.results.saved import SavedResult, read_report
from model.scans.labels import MaskFiles
from model.scans.regrid import same_grid
from model.scans.volume import Volume
from model.train.evaluate.carotid.agreement import MEASUREMENTS, SIDES, STENOSIS, Sides, Values


def own_report(result: MaskFiles) -> Report | None:
    """The report of the model's own mask, if `result` is the mask in a result folder."""
    if not isinstance(result, Path) or result.name != MASK_FILE:
        return None
    files = (result.with_name(name) for name in (PREDICTED_REPORT_FILE, REPORT_FILE))
    return next((read_report(file) for file in files if file.exists()), None)


def measure_pair(
    case: str, result: MaskFiles, predicted: Volume, true: Volume
) -> tuple[Sides, Sides]:
    """A result's own report is preferred, since it withholds what the model was unsure of."""
    from model.report.carotid.measure import measure_carotid

    scan, report = _scan_on(true, result), own_report(result)
    carotid = report.carotid if report else None
    if not carotid or carotid.definitions != DEFINITIONS:
        carotid = measure_carotid(predicted, scan)
    return values_in(case, carotid), values_in(case, measure_carotid(true, scan))


def values_in(case: str, carotid: CarotidReport) -> Sides:
    found = {}
    for name in SIDES:
        if side := carotid.sides.get(name):
            every = {field: getattr(side, field) for field in MEASUREMENTS}
            found[case, name] = Values(
                measured={field: value for field, value in every.items() if value is not None},
                grade=side.stenosis_grade,
                why_no_stenosis=side.null_reasons.get(STENOSIS),
            )
        else:
            found[case, name] = Values(why_no_stenosis=carotid.null_reasons.get(name))
    return found


def _scan_on(grid: Volume, result: MaskFiles) -> Volume:
    """The result's scan if it can still be read, else a blank one, which gives no attenuation."""
    if isinstance(result, Path) and holds_results(result.parent):
        with suppress(Refused, OSError):
            case = Record.load(result.with_name(RECORD_FILE), remedy="delete it").case
            scan = SavedResult(result.parent, case.sources, case.series).scan
            if aligned := same_grid(scan.volume, grid):
                return Volume(np.ascontiguousarray(aligned.voxels), grid.affine)
    return Volume(np.zeros(grid.voxels.shape, np.int16), grid.affine)
