"""Every release must open the jobs that earlier ones stored.

format-1/ is a backup of a data folder: a synthetic phantom that succeeded under the key "first"
(its uncertainty map coarsened, to save space), and a text file that failed. Never regenerate it.
"""

import csv
import shutil
from pathlib import Path

import pytest

from tests.app.inputs import nifti
from tests.app.service import eventually, running_service

BACKUP = Path(__file__).with_name("format-1")


def test_a_restored_format_1_folder_is_listed_and_served(tmp_path):
    shutil.copytree(BACKUP, tmp_path / "data", symlinks=True)
    with running_service(
        tmp_path, wait=False, device="cuda:99", default_model="carotid-demo"
    ) as service:
        get = service.client.get
        failed, done = get("/jobs").json()["jobs"]
        assert (failed["name"], failed["error"]["code"]) == ("notes.txt", "refused")
        assert eventually(lambda: get("/jobs?status=succeeded").json()["jobs"]) == [done]
        rows = {row["job"]: row for row in csv.DictReader(get("/jobs.csv").text.splitlines())}
        assert rows[done["id"]]["carotid_definitions"] == "1"

        mask = nifti(get(done["links"]["mask"]).content)
        vessel_ml = (mask.get_fdata() == 1).sum() * 0.53 * 0.53 * 0.63 / 1000
        assert done["result"]["volumes_ml"]["vessel"] == pytest.approx(vessel_ml, rel=1e-4)
        assert done["result"]["carotid"]["right"]["stenosis_nascet_percent"] == 11
        for link in done["links"].values():
            assert get(link).is_success, link

        upload = (done["name"], (BACKUP / "jobs" / done["id"] / "input" / "00000").read_bytes())
        again = service.submit(upload, headers={"Idempotency-Key": "first"})
        assert again == done


def test_a_format_1_job_is_overruled_corrected_and_restored(stalled):
    folder = min((BACKUP / "jobs").iterdir())
    shutil.copytree(folder, stalled.data_dir / "jobs" / folder.name)
    job, client = f"/jobs/{folder.name}", stalled.client
    stored = client.get(job).json()["result"]

    overrides = {"overrides": {"left": {"occluded": True}}}
    report = client.patch(f"{job}/review", json=overrides).json()["result"]
    assert report["carotid"]["definitions"] == report["automatic_carotid"]["definitions"] > 1
    report = client.patch(f"{job}/mask", json={"voxels": [[0, 0, 0, 2]]}).json()["result"]
    assert report["carotid"]["left"]["stenosis_grade"] == "occluded"
    assert report["volumes_ml"]["plaque"] > stored["volumes_ml"]["plaque"]
    assert client.post(f"{job}/undo", json={"revision": 0}).json()["result"] == stored
