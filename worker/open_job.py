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
from model.report.correction import Correction, Overrides
from model.report.schema import MASK_FILE, UNCERTAINTY_FILE, Report
from model.results.corrected import read_drawn, report_on, with_overrides
from model.results.exports import write_export
from model.results.saved import SavedResult, write_report
from model.scans.boxes import block_of
from model.scans.scan import ScanFile
from model.scans.volume import Volume
from model.scans.write import write_nifti
from worker.jobs.disk import flush
from worker.jobs.store import JobStore

_DROPPED = "The earlier overrides do not fit this mask, and were removed. {}"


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
    ) -> int:
        """Each method that corrects returns a revision: the new one, or `revision` or 0 if
        it would be no different from that."""
        result = self._open(revision)
        mask = read_drawn(_as_one(files), result.scan, result.report.model.labels, labels)
        return self._save_mask(result, mask, correction, draft)

    def paint(
        self, revision: int, voxels: Sequence[Sequence[int]], correction: Correction, draft: Path
    ) -> int:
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
        return self._save_mask(result, replace(result.mask, voxels=painted), correction, draft)

    def overrule(
        self, revision: int, overrides: Overrides, correction: Correction, draft: Path
    ) -> int:
        result = self._open(revision)
        if overrides == _overrides_of(result.report):
            return revision
        report = with_overrides(result.report, result.mask, result.scan, overrides)
        (draft / MASK_FILE).hardlink_to(result.folder / MASK_FILE)
        made = {"mask_edited": result.report.is_mask_edited, "overrides": overrides}
        return self._save_report(report, correction.model_copy(update=made), draft)

    def _save_mask(
        self, base: SavedResult, mask: Volume, correction: Correction, draft: Path
    ) -> int:
        if _same(mask, base.mask):
            return base.report.correction.revision if base.report.correction else 0
        predicted = base.in_folder(self._store.result_dir(self._id))
        report = report_on(mask, base.scan, predicted.report)
        is_edited = report.volumes_ml != predicted.report.volumes_ml or not _same(
            mask, predicted.mask
        )
        report = report if is_edited else predicted.report  # which is doubted as it was before
        overrides = _overrides_of(base.report)
        try:
            report = with_overrides(report, mask, base.scan, overrides)
        except Refused as misfit:
            overrides = {}
            report.warnings.append(_DROPPED.format(misfit))
        correction = correction.model_copy(
            update={"mask_edited": is_edited, "overrides": overrides}
        )
        note = report.model_copy(update={"correction": correction}).file_note
        write_nifti(mask, draft / MASK_FILE, like=base.scan, description=note)
        return self._save_report(report, correction, draft)

    def _save_report(self, report: Report, correction: Correction, draft: Path) -> int:
        if not (correction.mask_edited or correction.overrides):
            return 0
        (draft / UNCERTAINTY_FILE).hardlink_to(self._store.result_dir(self._id) / UNCERTAINTY_FILE)
        write_report(report.model_copy(update={"correction": correction}), draft)
        return correction.revision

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


def _same(one: Volume, other: Volume) -> bool:
    """Plane by plane, which is many times quicker than at once."""
    return all(map(np.array_equal, one.voxels, other.voxels))


def _overrides_of(report: Report) -> Overrides:
    return report.correction.overrides if report.correction else {}


def _as_one(files: Sequence[tuple[Path, str]]) -> Path:
    """Several files go by their user's names, which an archive carries without making paths."""
    if len(files) == 1:
        return files[0][0]
    path = Path(tempfile.gettempdir(), "mask.zip")
    with zipfile.ZipFile(path, "w") as archive:
        for file, name in files:
            archive.write(file, name)
    return path
