"""The further forms of a result. Each is made when it is first asked for, so none slows a job."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from model.errors import Refused

if TYPE_CHECKING:
    from model.report.schema import Report
    from model.scans.scan import ScanFile


@dataclass(frozen=True)
class Export:
    filename: str
    media_type: str
    needs_dicom: bool = False


EXPORTS = {
    "report_html": Export("report.html", "text/html"),
    "seg_nrrd": Export("mask.seg.nrrd", "application/octet-stream"),
    "dicom_seg": Export("seg.dcm", "application/dicom", needs_dicom=True),
    "dicom_sr": Export("sr.dcm", "application/dicom", needs_dicom=True),
    "preview_scan": Export("preview_scan.nii.gz", "application/gzip"),
    "preview_mask": Export("preview_mask.nii.gz", "application/gzip"),
    "preview_uncertainty": Export("preview_uncertainty.nii.gz", "application/gzip"),
}


def available(report: "Report") -> list[str]:
    is_dicom = report.scan["format"] == "dicom"
    return [name for name, export in EXPORTS.items() if is_dicom or not export.needs_dicom]


def build(
    name: str, result_dir: Path, sources: Sequence["Path | ScanFile"], series: str | None
) -> Path:
    """The export's file in `result_dir`, made from the saved result if it is not there yet."""
    path = result_dir / EXPORTS[name].filename
    if not path.exists():
        from model.report.saved import SavedResult
        from model.report.writers import write_export

        result = SavedResult(result_dir, sources, series)
        if name not in available(result.report):
            raise Refused("DICOM results refer to DICOM slices, and this scan has none.")
        write_export(name, result)
    return path
