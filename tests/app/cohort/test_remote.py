import resource
import shutil
import time

import pytest

from app.cohort import client
from tests.app.cli.running import refusal, succeed, table
from tests.app.cohort.files import nifti, series, voxels
from tests.app.service import free_port, kill_tree, running_service

KEY = "a-key-that-is-long-enough"


@pytest.fixture(scope="module")
def service(tmp_path_factory, models):
    """Its queue holds one job, so a cohort meets 429."""
    folder = tmp_path_factory.mktemp("service")
    with running_service(folder, models_dir=models, api_key=KEY, max_queued=1) as service:
        yield service


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The client's pauses, which are cut short."""
    taken = []
    monkeypatch.setattr(client, "sleep", lambda seconds: taken.append(time.sleep(seconds / 25)))
    return taken


@pytest.fixture
def send(service, out, monkeypatch):
    monkeypatch.setenv("BISEGMAMBA_API_KEY", KEY)
    return lambda *more: ("segment", *more, "--server", service.url, "--out", out)


def job_count(service):
    return len(service.client.get("/jobs").json()["jobs"])


def test_a_cohort_on_a_service_equals_a_local_run_and_makes_no_job_twice(
    tmp_path, out, send, service, models, pauses
):
    root, before = tmp_path / "cohort", job_count(service)
    for seed in range(3):
        nifti(root / f"n{seed}.nii.gz", seed)
    series(root / "p1/thin", number=1)
    series(root / "p1/thick", number=2)
    options = (root, "--model", "first", "--series", "2", "--export", "dicom_sr")

    succeed(*send(*options))
    succeed("segment", *options, "--models-dir", models, "--out", tmp_path / "local")
    assert table(out) == table(tmp_path / "local")
    for name in ("n1/mask.nii.gz", "p1/mask.nii.gz", "p1/uncertainty.nii.gz"):
        assert (out / name).read_bytes() == (tmp_path / "local" / name).read_bytes()
    assert (out / "p1/sr.dcm").exists()

    shutil.rmtree(out / "n0")
    assert succeed(*send(*options)).count("already done") == 3
    assert job_count(service) == before + 4
    assert pauses, "the queue was full at times"


def test_a_failed_job_is_a_row_and_is_tried_again_on_a_rerun(tmp_path, out, send, service):
    (tmp_path / "junk.nii").write_text("junk")
    before = job_count(service)
    for _ in range(2):
        assert "scan was found" in refusal(*send(tmp_path / "junk.nii", "--model", "first"))
    assert table(out)["junk"]["status"] == "failed"
    assert job_count(service) == before + 2


def test_channels_keep_their_names_on_the_way(tmp_path, out, send, models):
    files = nifti(tmp_path / "a_t2.nii", 2), nifti(tmp_path / "a_t1.nii", 1)
    succeed(*send(*files, "--model", "pair"))
    succeed("segment", *files, "--model", models / "pair", "--out", tmp_path / "local")
    assert table(out) == table(tmp_path / "local")


def test_a_study_may_have_more_files_than_can_be_open(tmp_path, out, send):
    study = series(tmp_path / "study", pixels=voxels(0, (300, 4, 4)), PixelSpacing=[2, 2])
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    try:
        succeed(*send(study, "--model", "first"))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert table(out)["study"]["status"] == "succeeded"


def test_what_would_fail_every_scan_is_refused_at_once(tmp_path, out, send):
    scan = nifti(tmp_path / "a.nii")
    assert "needs its key" in refusal(*send(scan, "--model", "first", "--api-key", "wrong"))
    assert "no model 'nope'" in refusal(*send(scan, "--model", "nope"))
    nobody = f"http://127.0.0.1:{free_port()}"
    assert "does not answer" in refusal("segment", scan, "--server", nobody, "--out", out)
    assert not out.exists()


def test_a_restart_of_the_service_is_waited_out(service):
    def restart():
        if service.gateway.returncode is not None:
            service.start_gateway()

    kill_tree(service.gateway)
    assert client.Client(service.url, KEY).request("GET", "/models", restart).json()["models"]
