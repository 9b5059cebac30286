"""One service for each mode, shared because every start of a worker imports torch."""

import pytest

from tests.app.service import running_service
from tests.model.tiny import tiny_model
from tests.worker.trouble import MODES, fault_variables


@pytest.fixture(scope="session")
def start_service(tmp_path_factory, tool):
    models = tmp_path_factory.mktemp("models")
    tiny_model(models / "carotid")

    def start(mode, **settings):
        if mode == "celery":
            tool("redis-server")
        return running_service(
            tmp_path_factory.mktemp(mode),
            celery_workers=int(mode == "celery"),
            env=fault_variables(tmp_path_factory.mktemp("notes")),
            models_dir=models,
            device="cpu",
            **settings,
        )

    return start


@pytest.fixture(scope="module", params=MODES)
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def service(mode, start_service):
    with start_service(mode, jobs_at_once=3) as service:
        yield service
