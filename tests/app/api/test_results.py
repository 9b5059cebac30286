"""From an upload to its results, as a client sees them."""

import csv
import io
import os
import shutil
import stat
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pydicom
import pytest

from app.api.job_processes import PRELOAD
from model import Segmenter
from tests.app.inputs import AFFINE, nifti, small_scan
from tests.model.tiny import tiny_model


def files_in(archive):
    """As a browser sends a folder."""
    with zipfile.ZipFile(archive) as files:
        return [(name, files.read(name)) for name in files.namelist() if not name.endswith("/")]


def test_a_posted_scan_gives_what_the_python_api_gives(service, tmp_path):
    name, content = small_scan()
    response = service.post((name, content), model="tiny")
    assert response.status_code == 202
    assert response.headers["Location"] == f"/jobs/{response.json()['id']}"
    job = service.finish(response.json())
    assert (job["status"], job["progress"], job["name"]) == ("succeeded", 1, name)

    (tmp_path / name).write_bytes(content)
    direct = Segmenter.load(service.models_dir / "tiny").segment(tmp_path / name)
    mask = nifti(service.client.get(job["links"]["mask"]).content)
    np.testing.assert_allclose(mask.affine, AFFINE, atol=1e-5)
    np.testing.assert_array_equal(mask.get_fdata().T, direct.mask_volume.voxels)
    assert job["result"]["volumes_ml"] == direct.volumes_ml
    listed = {model["name"]: model for model in service.client.get("/models").json()["models"]}
    assert job["result"]["model"]["sha256"] == listed["tiny"]["sha256"]


def test_a_file_that_is_no_scan_harms_no_other_job(service):
    bad = service.submit(("notes.txt", b"no scan"), model="tiny")
    assert service.segment(small_scan(), model="tiny")["status"] == "succeeded"
    bad = service.finish(bad)
    assert bad["status"] == "failed"
    assert "NIfTI" in bad["error"]["message"]
    assert service.client.get(f"/jobs/{bad['id']}/mask").status_code == 409


def test_the_default_model_is_served_as_soon_as_it_is_installed_or_replaced(service):
    refusal = service.post(small_scan(), model="carotid")
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (422, "unknown_model")
    assert "tiny" in refusal.json()["error"]["models"]
    assert service.client.get("/models").json()["default"] == "carotid-demo"
    job = service.segment(small_scan())
    assert (job["status"], job["model"], job["synthetic"]) == ("succeeded", "carotid-demo", True)

    hashes = set()
    for seed in (1, 2):
        tiny_model(service.models_dir / "carotid", seed=seed)
        hashes.add(service.segment(small_scan())["result"]["model"]["sha256"])
    assert len(hashes) == 2
    assert service.client.get("/models").json()["default"] == "carotid"
    (service.models_dir / "carotid" / "model.safetensors").unlink()
    assert service.post(small_scan()).status_code == 422  # the bundled one does not stand in
    shutil.rmtree(service.models_dir / "carotid")


def test_a_model_is_a_name_and_never_a_path(service):
    for path in (service.models_dir / "tiny", "models/tiny", "../models/tiny", "./tiny"):
        assert service.post(small_scan(), model=str(path)).status_code == 422


def test_a_choice_of_series_needs_no_second_upload(service, shared):
    files = files_in(shared / "inputs" / "dcm_two_series" / "scan.zip")
    first = service.segment(*files, model="tiny")
    assert first["error"]["code"] == "several_series"
    choice = min(first["error"]["series"], key=lambda series: series["slices"])["choose"]
    second = service.client.post(f"/jobs/{first['id']}/retry", data={"series": choice}).json()
    service.client.delete(first["links"]["self"])
    second = service.finish(second)
    assert second["status"] == "succeeded", second["error"]

    with ThreadPoolExecutor(4) as pool:
        responses = pool.map(service.client.get, second["links"].values())
        fetched = dict(zip(second["links"], responses, strict=True))
    assert {name: r.status_code for name, r in fetched.items()} == dict.fromkeys(fetched, 200)
    assert pydicom.dcmread(io.BytesIO(fetched["dicom_seg"].content)).Modality == "SEG"
    assert "sandbox" in fetched["report_html"].headers["Content-Security-Policy"]

    source = pydicom.dcmread(io.BytesIO(files[0][1]))
    public = service.log() + service.client.get("/metrics").text + fetched["self"].text
    assert str(source.PatientName) not in public
    assert source.PatientID not in public


def test_the_users_own_model_py_breaks_no_export(service):
    assert (service.folder / "model.py").exists()
    job = service.segment(small_scan(), model="tiny")
    assert service.client.get(job["links"]["seg_nrrd"]).content.startswith(b"NRRD")


def test_a_nifti_job_has_no_dicom_results(service):
    job = service.segment(small_scan(), model="tiny")
    assert "dicom_seg" not in job["links"]
    assert service.client.get(f"/jobs/{job['id']}/dicom_seg").status_code == 404


def test_erasing_stops_an_export_and_leaves_nothing(service):
    job = service.segment(small_scan(), model="tiny", headers={"Idempotency-Key": "erase"})
    names = service.data_dir / "jobs" / job["id"] / "input" / "names.json"
    names.unlink()
    os.mkfifo(names)  # the export blocks on it
    with ThreadPoolExecutor(1) as pool:
        fetching = pool.submit(service.client.get, job["links"]["report_html"])
        with names.open("wb", buffering=0) as to_export:
            assert service.client.delete(job["links"]["self"]).status_code == 204
            with pytest.raises(BrokenPipeError):
                to_export.write(b"[")
        assert fetching.result().status_code == 404
    assert not list(service.data_dir.rglob(f"*{job['id']}*"))
    assert not list(service.data_dir.glob("scratch/*/*/*"))
    assert not any(job["id"] in str(link.resolve()) for link in service.data_dir.glob("keys/*"))
    assert service.client.get(job["links"]["self"]).status_code == 404


@pytest.mark.parametrize("file", ["job.json", "result/report.json"])
def test_a_damaged_job_hides_no_other_and_can_be_erased(service, file):
    sound = service.segment(small_scan(), model="tiny")
    job = service.segment(small_scan(), model="tiny", headers={"Idempotency-Key": file})
    (service.data_dir / "jobs" / job["id"] / file).write_text('{"format": 1, "cut sh')
    assert service.client.get("/jobs").json()["jobs"][0] == sound
    assert sound["id"] in service.client.get("/jobs.csv").text
    assert service.client.get("/metrics").is_success
    assert any("damaged" in event for event in service.events(job))
    assert service.client.delete(job["links"]["self"]).status_code == 204
    assert not [path for path in service.data_dir.rglob("*") if job["id"] in str(path.resolve())]


def test_stored_files_are_private(service):
    job = service.segment(small_scan(), model="tiny")
    assert service.client.get(job["links"]["seg_nrrd"]).headers["Cache-Control"] == "no-store"
    for path in (service.data_dir / "jobs", *service.data_dir.glob("jobs/**/*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_the_table_has_each_job_and_keeps_names_as_text(service):
    job = service.segment(small_scan("=1+1.nii.gz"), model="tiny")
    table = service.client.get("/jobs.csv", params={"status": "succeeded"})
    rows = {
        row["job"]: row for row in csv.DictReader(io.StringIO(table.content.decode("utf-8-sig")))
    }
    assert not rows[job["id"]]["name"].startswith("=")
    vessel_ml = job["result"]["volumes_ml"]["vessel"]
    assert float(rows[job["id"]]["vessel_ml"]) == pytest.approx(vessel_ml, abs=1e-3)


def test_the_gateway_never_imports_torch():
    check = "import sys, app.cli.main, app.api.server, worker.broker; exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_every_module_that_job_processes_preload_exists():
    """The fork server passes over a wrong name without a word."""
    assert all(map(find_spec, PRELOAD))
