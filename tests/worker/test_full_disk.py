"""A disk that is really full."""

import subprocess
from contextlib import suppress

import pytest

from tests.app.inputs import small_scan
from tests.app.service import eventually
from tests.worker.trouble import Trouble


@pytest.fixture
def small_disk(tmp_path, tool):
    mount = [tool("mount"), "-t", "tmpfs", "-o", "size=4m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_refuses_uploads_and_loses_no_job(start_service, mode, small_disk):
    with start_service(mode, data_dir=small_disk / "data", heartbeat_timeout_s=4) as service:
        erasable = Trouble(service).succeeds()
        running = Trouble(service, "slow").wait_for()
        queued = Trouble(service)
        ballast = small_disk / "ballast"
        with suppress(OSError):
            ballast.write_bytes(bytes(5 << 20))

        refusal = service.post(small_scan())
        assert (refusal.status_code, refusal.json()["error"]["code"]) == (507, "disk_full")
        running.go()
        eventually(lambda: any("cannot be written" in e for e in service.events(queued.job)))
        assert service.client.get(f"/jobs/{running.job['id']}/mask").status_code == 409
        assert service.client.delete(erasable["links"]["self"]).status_code == 204

        ballast.unlink()
        for trouble in (running, queued):
            if (job := trouble.end())["status"] == "failed":
                assert job["error"]["code"] == "disk_full"
            else:
                trouble.succeeds()
        Trouble(service).succeeds()
