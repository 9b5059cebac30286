"""Finished jobs with masks that a test chose, as a worker would have stored them."""

import gzip
from functools import cache

import nibabel
import numpy as np

from model.card import CAROTID_LABELS
from model.report.measure import remeasure
from model.report.schema import ModelSummary, Report
from model.results.result import Result
from model.scans.read import read_scan
from model.scans.volume import Volume
from tests import necks
from tests.model.report.carotid.shapes import draw, left_carotid, mirrored
from worker.jobs.record import Job, Status, now
from worker.jobs.store import JobStore


@cache
def carotids(left_mm=1.5, right_mm=None):
    """A mask and its scan. Each ICA is 5 mm wide, and narrows to the given diameter at z = 15."""
    tubes = []
    for least_mm, place in ((left_mm, list), (right_mm, mirrored)):
        trunk, external = left_carotid()
        if least_mm:
            tubes += place([trunk.sleeve(9, 21, 0.3), trunk.narrowed(15, least_mm), external])
        else:
            tubes += place([trunk, external])
    return draw(tubes, spacing=(0.5, 0.5, 0.7), box=((-36, -16, -40), (36, 18, 66)))


def nifti_bytes(volume):
    image = nibabel.Nifti1Image(volume.voxels.T, np.diag([-1, -1, 1, 1]) @ volume.affine)
    return gzip.compress(image.to_bytes(), 1)


def store_job(service, mask, scan, name="neck.nii.gz", dicom=False, labels=CAROTID_LABELS):
    """Returns the job's path on the service."""
    store = JobStore(service.data_dir)
    job = Job(name=name, model="m", synthetic=False, status=Status.SUCCEEDED, finished_at=now())
    draft = service.folder / job.id
    if dicom:
        necks.series(draft / "input", scan.voxels, scan.affine)
    else:
        necks.ready(draft / "input" / "scan.nii.gz").write_bytes(nifti_bytes(scan))
    read, files = read_scan([draft / "input"]), sorted((draft / "input").iterdir())
    for number, file in enumerate(files):
        file.rename(file.with_name(f"{number:05d}"))
    model = ModelSummary(
        name="m", sha256="ab" * 32, synthetic=False, channels=("ct",), labels=labels
    )
    mask = Volume(mask.voxels, read.volume.affine)
    report = remeasure(Report(model=model, scan={}, volumes_ml={}), mask, read)
    doubt = Volume((mask.voxels > 0) * np.uint8(120), mask.affine)
    Result(report, read, mask, doubt).save(draft / "result")
    store.add(job, draft, [file.name for file in files])
    return f"/jobs/{job.id}"
