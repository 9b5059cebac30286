"""The further forms of a result. Each is made when it is first asked for, so none slows a job.

The gateway lists the formats without making any, so each writer imports what it needs.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from model.atomic import replacing
from model.errors import Refused

if TYPE_CHECKING:
    from model.report.schema import Report
    from model.results.saved import SavedResult
    from model.scans.scan import ScanFile

Writer = Callable[["SavedResult", Path], None]
Need = Literal["dicom", "carotid"]

_LACKING: dict[Need | None, str] = {
    "dicom": "DICOM results refer to DICOM slices, and this scan has none.",
    "carotid": "This export describes a carotid, and the mask holds none.",
}


@dataclass(frozen=True)
class Export:
    filename: str
    media_type: str
    needs: Need | None
    write: Writer


EXPORTS: dict[str, Export] = {}


def available(report: "Report") -> list[str]:
    has = {
        None: True,
        "dicom": report.scan["format"] == "dicom",
        "carotid": bool(report.carotid and report.carotid.sides),
    }
    return [name for name, export in EXPORTS.items() if has[export.needs]]


def build(
    name: str, result_dir: Path, sources: Sequence["Path | ScanFile"], series: str | None
) -> Path:
    """The export's file in `result_dir`, made from the saved result if it is not there yet."""
    from model.results.saved import SavedResult

    return write_export(name, SavedResult(result_dir, sources, series))


def write_export(name: str, result: "SavedResult") -> Path:
    """Leaves a file that is already there."""
    export = EXPORTS[name]
    path = result.folder / export.filename
    if not path.exists():
        if name not in available(result.report):
            raise Refused(_LACKING[export.needs])
        with replacing(path) as draft:
            export.write(result, draft)
    return path


def _export(
    name: str, filename: str, media_type: str, needs: Need | None = None
) -> Callable[[Writer], None]:
    return lambda write: EXPORTS.update({name: Export(filename, media_type, needs, write)})


@_export("report_html", "report.html", "text/html")
def _report_html(result: "SavedResult", path: Path) -> None:
    from model.report.html.render import render_report

    page = render_report(result.report, result.scan.volume, result.mask, result.subject)
    path.write_text(page, encoding="utf-8")


@_export("seg_nrrd", "mask.seg.nrrd", "application/octet-stream")
def _seg_nrrd(result: "SavedResult", path: Path) -> None:
    from model.scans.write import write_seg_nrrd

    report = result.report
    write_seg_nrrd(result.mask, report.model.labels, path, description=report.file_note)


@_export("dicom_seg", "seg.dcm", "application/dicom", needs="dicom")
def _dicom_seg(result: "SavedResult", path: Path) -> None:
    from model.report.dicom.seg import make_seg

    edited = bool(result.edited_mask) or result.report.is_mask_edited
    seg = make_seg(result.report, result.scan, result.mask, edited=edited)
    seg.save_as(path, enforce_file_format=True)


@_export("dicom_sr", "sr.dcm", "application/dicom", needs="dicom")
def _dicom_sr(result: "SavedResult", path: Path) -> None:
    from model.report.dicom.sr import make_sr

    seg = write_export("dicom_seg", result)
    make_sr(result.report, result.scan, seg).save_as(path, enforce_file_format=True)


@_export("stl", "surfaces.zip", "application/zip", needs="carotid")
def _stl(result: "SavedResult", path: Path) -> None:
    from model.report.surfaces import write_surfaces

    write_surfaces(result.report, result.mask, result.scan.volume, path)


@_export("centreline", "centreline.mrk.json", "application/json", needs="carotid")
def _centreline(result: "SavedResult", path: Path) -> None:
    from model.report.markups import write_centrelines

    write_centrelines(result.report, path)


@_export("preview_sections", "preview_sections.json", "application/json", needs="carotid")
def _preview_sections(result: "SavedResult", path: Path) -> None:
    from model.report.html.sections import sections_of

    assert result.report.carotid
    sides, scan = result.report.carotid.sides, result.scan.volume
    pictures = {name: list(map(asdict, sections_of(side, scan))) for name, side in sides.items()}
    path.write_text(json.dumps(pictures), encoding="utf-8")


@_export("preview_scan", "preview_scan.nii.gz", "application/gzip")
def _preview_scan(result: "SavedResult", path: Path) -> None:
    from model.report import preview
    from model.scans.write import write_nifti

    grid = preview.preview_grid(result.mask)
    write_nifti(preview.preview_scan(result.scan.volume, grid), path)


@_export("preview_mask", "preview_mask.nii.gz", "application/gzip")
def _preview_mask(result: "SavedResult", path: Path) -> None:
    from model.report import preview
    from model.scans.write import write_nifti

    reduced = preview.preview_mask(result.mask, preview.preview_grid(result.mask))
    write_nifti(reduced, path, description=result.report.file_note)


@_export("preview_uncertainty", "preview_uncertainty.nii.gz", "application/gzip")
def _preview_uncertainty(result: "SavedResult", path: Path) -> None:
    from model.report import preview
    from model.scans.write import write_nifti

    reduced = preview.preview_uncertainty(result.uncertainty, preview.preview_grid(result.mask))
    write_nifti(reduced, path, description=result.report.file_note)
