"""A result that was saved to a folder, reopened part by part as each is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from model.atomic import replacing
from model.report.schema import MASK_FILE, REPORT_FILE, UNCERTAINTY_FILE, Report
from model.scans.labels import read_labels, read_voxels
from model.scans.read import read_scan
from model.scans.scan import Scan, ScanFile
from model.scans.volume import Volume
from model.schemas import refusing_invalid

# A copy of the mask that is never edited. It is hidden, so that nobody opens the wrong one.
PREDICTED_MASK_FILE = ".mask.predicted.nii.gz"


@dataclass
class SavedResult:
    folder: Path
    sources: Sequence[Path | ScanFile]
    series: str | None
    edited_mask: str | None = None  # the file in `folder` to use in place of the model's mask
    subject: str = ""  # how the printed report names the scan

    def in_folder(self, folder: Path) -> "SavedResult":
        """Another result of the same scan, which is not read twice."""
        other = replace(self, folder=folder)
        if "scan" in vars(self):
            other.scan = self.scan
        return other

    @cached_property
    def report(self) -> Report:
        return read_report(self.folder / REPORT_FILE)

    @cached_property
    def scan(self) -> Scan:
        # The scan is filled in as the model had it: NaN is air in a CT, and zero otherwise.
        modality = "CT" if self.report.carotid else None
        channels = self.report.model.channels
        return read_scan(
            self.sources, series=self.series, channels=channels, modality=modality, in_order=True
        )

    @cached_property
    def mask(self) -> Volume:
        if self.edited_mask is None:
            copy = self.folder / PREDICTED_MASK_FILE  # the other may have been saved again
            return read_voxels(copy if copy.exists() else self.folder / MASK_FILE)
        # The tool that edited it may have cropped or turned it.
        path = self.folder / self.edited_mask
        return read_labels(path, self.scan, self.report.model.labels)

    @cached_property
    def uncertainty(self) -> Volume:
        return read_voxels(self.folder / UNCERTAINTY_FILE)


def read_report(path: Path) -> Report:
    with refusing_invalid(path):
        return Report.model_validate_json(path.read_bytes())


def write_report(report: Report, folder: Path) -> None:
    with replacing(folder / REPORT_FILE) as draft:
        draft.write_text(report.model_dump_json(indent=2) + "\n", encoding="utf-8")
