"""What earlier releases stored opens whole, so the archives beside this file are never regenerated.

Each was written in /tmp/stored by its release: two models, a cohort with an edited and a failed
scan, and a data folder with a 4D job and a DICOM job. That of 0.3.0 also has a run that was killed.
Each tensor was filled with repeats of its first values, to keep the archives small.
"""

import json
import shutil
from pathlib import Path

import nibabel
import pytest

from model import Segmenter
from model.results.exports import available, build
from model.scans.scan import ScanFile
from tests.app.cli.running import refusal, run, table
from tests.app.cohort.files import series, voxels
from worker.jobs.store import JobStore

RELEASES = ["0.1.0", "0.3.0"]


def unpack(release, folder):
    shutil.unpack_archive(
        Path(__file__).with_name(f"stored-{release}.tar.xz"), folder, filter="data"
    )
    for file in (folder / "out").rglob("*.json"):
        file.write_text(file.read_text().replace("/tmp/stored", str(folder)))


@pytest.mark.parametrize("release", RELEASES)
def test_a_cohort_keeps_its_masks_edits_and_failures_and_takes_more(tmp_path, release):
    unpack(release, tmp_path)
    out, scans = tmp_path / "out", tmp_path / "scans"
    before, old_table = table(out), (out / "volumes.csv").read_bytes()
    masks = {path: path.read_bytes() for path in out.glob("*/mask.nii.gz")}
    segment = ("segment", scans, "--model", tmp_path / "models/carotid", "--out", out)

    assert refusal(*segment).startswith("1 of 4 scans failed")
    assert {path: path.read_bytes() for path in masks} == masks
    assert (out / "volumes.kept-1.csv").read_bytes() == old_table

    nibabel.save(nibabel.load(out / "n/mask.nii.gz"), out / "n/mask.nii.gz")
    series(scans / "p1/DICOM/ST2", "second", pixels=voxels(9, (6, 12, 12)))
    refusal(*segment)
    after = table(out)
    assert after.pop("p1/DICOM/ST2")["status"] == "succeeded"
    columns = ("status", "error", "folder", "edited", "vessel_ml", "vessel_low_ml", "model_sha256")
    assert {name: [row[key] for key in columns] for name, row in after.items()} == {
        name: [row[key] for key in columns] for name, row in before.items()
    }


@pytest.mark.parametrize("release", RELEASES)
def test_each_job_gives_every_export(tmp_path, release):
    unpack(release, tmp_path)
    store = JobStore(tmp_path / "data")
    assert len(store.ids()) == 2
    for job in store.read_each(store.ids()):
        files = [ScanFile(*file) for file in store.inputs(job.id)]
        for name in available(store.report(job.id)):
            assert build(name, store.result_dir(job.id), files, job.series).stat().st_size


def test_a_killed_run_resumes_beside_its_model(tmp_path):
    unpack("0.3.0", tmp_path)
    ran = run("train", "no dataset", "--out", tmp_path / "stopped", "--resume", "--device", "cpu")
    assert (ran.status, "Resuming at step 20." in ran.stderr) == (0, True)
    assert json.loads((tmp_path / "stopped.training/plan.json").read_text())["validation"] == ["c1"]
    assert not (tmp_path / "stopped/training").exists()
    assert Segmenter.load(tmp_path / "stopped").folder.card.validation.cases == 1
