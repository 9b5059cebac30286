"""What segmenting a scan gives, and how it is saved. Needs no torch."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from model.errors import Refused
from model.report.schema import MASK_FILE, REPORT_FILE, UNCERTAINTY_FILE, Report
from model.results.saved import write_report
from model.scans.parallel import for_each
from model.scans.scan import Scan
from model.scans.volume import Volume
from model.scans.write import write_nifti

if TYPE_CHECKING:
    import SimpleITK as sitk


@dataclass(frozen=True, eq=False)
class Result:
    """Both volumes lie on the scan's own grid."""

    report: Report
    scan: Scan = field(repr=False)
    mask_volume: Volume = field(repr=False)
    uncertainty_volume: Volume = field(repr=False)

    @property
    def volumes_ml(self) -> dict[str, float]:
        return self.report.volumes_ml

    @cached_property
    def mask(self) -> "sitk.Image":
        return self._image(self.mask_volume)

    @cached_property
    def uncertainty(self) -> "sitk.Image":
        """From 0, where the network is sure, to 255, where its label is no likelier than not."""
        return self._image(self.uncertainty_volume)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """The report is written last, so a folder that has one is complete."""
        started, folder = time.perf_counter(), Path(folder).expanduser()
        volumes = {MASK_FILE: self.mask_volume, UNCERTAINTY_FILE: self.uncertainty_volume}
        for name in (*volumes, REPORT_FILE):
            if (folder / name).exists() and not overwrite:
                raise Refused(f"{folder / name} exists; choose another folder or overwrite it.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / REPORT_FILE).unlink(missing_ok=True)

        def write(name: str) -> None:
            note = self.report.model.file_note
            write_nifti(volumes[name], folder / name, like=self.scan, description=note)

        for_each(write, volumes)
        self.report.seconds["write"] = round(time.perf_counter() - started, 3)
        write_report(self.report, folder)

    def _image(self, volume: Volume) -> "sitk.Image":
        from model.scans.itk import to_image

        image = to_image(volume)
        image.SetMetaData("ITK_FileNotes", self.report.model.file_note)  # NIfTI's descrip
        return image
