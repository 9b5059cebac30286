"""A finished job whose scan is read once, for all its exports and corrections.

A correction is written to a `draft` folder, which the gateway then makes a revision.
"""

import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from model.errors import Refused
from model.report.correction import Correction
from model.report.schema import MASK_FILE, UNCERTAINTY_FILE, Report
from model.results.corrected import read_drawn, report_on
from model.results.exports import write_export
from model.results.saved import SavedResult, write_report
from model.scans.boxes import block_of
from model.scans.scan import ScanFile
from model.scans.volume import Volume
from model.scans.write import write_nifti
from worker.jobs.disk import flush
from worker.jobs.store import JobStore


class OpenJob:
    def __init__(self, store: JobStore, job_id: str) -> None:
        self._store, self._id = store, job_id

    def export(self, revision: int, name: str) -> None:
        flush(write_export(name, self._open(revision)))

    def write_voxels(
        self, revision: int, name: str, channel: int, box_xyz: Sequence[int] | None, path: Path
    ) -> None:
        """`name` is "scan", "mask" or "uncertainty"."""
        result = self._open(revision)
        volume = result.scan.volumes[channel] if name == "scan" else getattr(result, name)
        write_nifti(block_of(volume, box_xyz) if box_xyz else volume, path, like=result.scan)

    def replace_mask(
        self,
        revision: int,
        files: Sequence[tuple[Path, str]],
        labels: str | None,
        correction: Correction,
        draft: Path,
    ) -> bool:
        """Each method that corrects returns whether anything differs from `revision`."""
        result = self._open(revision)
        mask = read_drawn(_as_one(files), result.scan, result.report.model.labels, labels)
        return self._save(result, mask, correction, draft)

    def paint(
        self, revision: int, voxels: Sequence[Sequence[int]], correction: Correction, draft: Path
    ) -> bool:
        """Each voxel is (x, y, z, label)."""
        result = self._open(revision)
        x, y, z, label = np.array(voxels).T
        known = [0, *result.report.model.labels]
        painted = result.mask.voxels.astype(np.min_scalar_type(max(known)))
        if (np.max([z, y, x], axis=1) >= painted.shape).any():
            shape = " × ".join(map(str, painted.shape[::-1]))
            raise Refused(f"A voxel lies outside the scan, which has {shape}.")
        if not np.isin(label, known).all():
            raise Refused(f"A voxel's label is none of {', '.join(map(str, known))}.")
        painted[z, y, x] = label
        return self._save(result, replace(result.mask, voxels=painted), correction, draft)

    def _save(self, base: SavedResult, mask: Volume, correction: Correction, draft: Path) -> bool:
        if np.array_equal(mask.voxels, base.mask.voxels):
            return False
        predicted = base.in_folder(self._store.result_dir(self._id))
        report = report_on(mask, base.scan, predicted.report)
        if report.volumes_ml == predicted.report.volumes_ml and np.array_equal(
            mask.voxels, predicted.mask.voxels
        ):  # the model's own mask, which is doubted as it was before
            report, correction = predicted.report, correction.model_copy(update=_UNEDITED)
        report = report.model_copy(update={"correction": correction})
        write_nifti(mask, draft / MASK_FILE, like=base.scan, description=report.file_note)
        self._complete(report, draft)
        return True

    def _complete(self, report: Report, draft: Path) -> None:
        (draft / UNCERTAINTY_FILE).hardlink_to(self._store.result_dir(self._id) / UNCERTAINTY_FILE)
        write_report(report, draft)

    def _open(self, revision: int) -> SavedResult:
        if (folder := self._store.result_dir(self._id, revision)) != self._result.folder:
            self._result = self._result.in_folder(folder)
        return self._result

    @cached_property
    def _result(self) -> SavedResult:
        """The revision that was opened last."""
        job, files = self._store.read(self._id), self._store.inputs(self._id)
        subject = f"{job.name}, job {job.id}, sent on {job.created_at:%Y-%m-%d}"
        sources = [ScanFile(*file) for file in files]
        return SavedResult(self._store.result_dir(job.id), sources, job.series, subject=subject)


_UNEDITED = {"mask_edited": False}


def _as_one(files: Sequence[tuple[Path, str]]) -> Path:
    """Several files go by their user's names, which an archive carries without making paths."""
    if len(files) == 1:
        return files[0][0]
    path = Path(tempfile.gettempdir(), "mask.zip")
    with zipfile.ZipFile(path, "w") as archive:
        for file, name in files:
            archive.write(file, name)
    return path
