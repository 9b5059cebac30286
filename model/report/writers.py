"""Writes each of `exports.EXPORTS` from a saved result."""

from collections.abc import Callable
from pathlib import Path

from model.atomic import replacing
from model.report import preview
from model.report.exports import EXPORTS
from model.report.saved import SavedResult
from model.scans.write import write_nifti, write_seg_nrrd


def write_export(name: str, result: SavedResult) -> Path:
    """Leaves a file that is already there."""
    path = result.folder / EXPORTS[name].filename
    if not path.exists():
        with replacing(path) as draft:
            _WRITERS[name](result, draft)
    return path


def _report_html(result: SavedResult, path: Path) -> None:
    from model.report.html.render import render_report

    page = render_report(result.report, result.scan.volume, result.mask)
    path.write_text(page, encoding="utf-8")


def _seg_nrrd(result: SavedResult, path: Path) -> None:
    write_seg_nrrd(
        result.mask, result.report.model.labels, path, description=result.report.model.file_note
    )


def _dicom_seg(result: SavedResult, path: Path) -> None:
    from model.report.dicom.seg import make_seg

    seg = make_seg(result.report, result.scan, result.mask, edited=bool(result.edited_mask))
    seg.save_as(path, enforce_file_format=True)


def _dicom_sr(result: SavedResult, path: Path) -> None:
    from model.report.dicom.sr import make_sr

    seg = write_export("dicom_seg", result)
    make_sr(result.report, result.scan, seg).save_as(path, enforce_file_format=True)


def _preview_scan(result: SavedResult, path: Path) -> None:
    grid = preview.preview_grid(result.mask)
    write_nifti(preview.preview_scan(result.scan.volume, grid), path)


def _preview_mask(result: SavedResult, path: Path) -> None:
    grid = preview.preview_grid(result.mask)
    write_nifti(
        preview.preview_mask(result.mask, grid), path, description=result.report.model.file_note
    )


def _preview_uncertainty(result: SavedResult, path: Path) -> None:
    grid = preview.preview_grid(result.mask)
    reduced = preview.preview_uncertainty(result.uncertainty, grid)
    write_nifti(reduced, path, description=result.report.model.file_note)


_WRITERS: dict[str, Callable[[SavedResult, Path], None]] = {
    "report_html": _report_html,
    "seg_nrrd": _seg_nrrd,
    "dicom_seg": _dicom_seg,
    "dicom_sr": _dicom_sr,
    "preview_scan": _preview_scan,
    "preview_mask": _preview_mask,
    "preview_uncertainty": _preview_uncertainty,
}
