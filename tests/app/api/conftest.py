"""Two services, shared because every start of a worker imports torch."""

import pytest

from tests.app.service import running_service
from tests.model.tiny import tiny_model

KEY = "correct-horse-battery-staple"


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    """As `bisegmamba serve` starts with no settings. Its only installed model is `tiny`."""
    folder = tmp_path_factory.mktemp("service")
    tiny_model(folder / "models" / "tiny")
    (folder / "model.py").write_text("# The user's own, where the service is started.")
    with running_service(folder) as service:
        yield service


@pytest.fixture(scope="package")
def _stalled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stalled")
    tiny_model(folder / "models" / "carotid")
    limits = {"max_queued": 4, "max_upload": "8MiB", "upload_timeout_s": 5}
    with running_service(folder, wait=False, device="cuda:99", api_key=KEY, **limits) as service:
        yield service


@pytest.fixture
def stalled(_stalled):
    """Has a key and low limits, and starts empty. Its worker finds no GPU, so jobs stay queued."""
    yield _stalled
    while jobs := _stalled.client.get("/jobs").json()["jobs"]:
        for job in jobs:
            _stalled.client.delete(job["links"]["self"])
