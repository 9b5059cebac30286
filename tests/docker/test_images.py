"""The images' commands and health checks, run without an engine on the gateway's own packages."""

import json
import re
import subprocess
import sys

import pytest

from tests.app.inputs import small_scan
from tests.app.service import COMMAND, Service, eventually
from tests.docker.conftest import CPU, ROOT
from tests.model.tiny import tiny_model


@pytest.fixture
def gateway_bin(tmp_path, compose, tool):
    """A clean environment, filled as the Dockerfile fills the gateway's image."""
    tool("redis-server")  # any skip comes before the download
    venv, requirements = tmp_path / "venv", tmp_path / "requirements.txt"
    requirements.write_bytes(
        subprocess.check_output([sys.executable, ROOT / "docker/requirements.py"])
    )
    uv = COMMAND.with_name("uv")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, venv], check=True)
    for what in (
        ["-r", requirements, "-c", ROOT / "constraints.txt"],
        ["--no-deps", "--reinstall", ROOT],
    ):
        subprocess.run([uv, "pip", "install", "-q", "--python", venv, *what], check=True)
    return venv / "bin"


def image_command(service):
    stage = (ROOT / "docker/Dockerfile").read_text().split(f" AS {service['build']['target']}\n")[1]
    return json.loads(re.search(r"^CMD (.*)$", stage, re.MULTILINE)[1])


def test_the_services_run_a_job_with_no_torch_in_the_gateway(compose, gateway_bin, tmp_path):
    assert not list(gateway_bin.parent.glob("lib/*/site-packages/torch"))
    config = compose(*CPU)
    tiny_model(tmp_path / "models" / "carotid")
    service = Service(tmp_path, (), {}, {"container_published_on": "127.0.0.1"}, celery=True)
    gateway = {
        "PATH": str(gateway_bin),
        "BISEGMAMBA_PORT": str(service.port),
        "PYTHONDONTWRITEBYTECODE": "",  # uv has compiled nothing
    }
    worker = {"PATH": str(COMMAND.parent), "BISEGMAMBA_DEVICE": "cpu"}

    def is_healthy(name, env):
        check = json.dumps(config[name]["healthcheck"]["test"][1:])
        ports = {"8000": service.port, "6379": service.redis_port}
        check = re.sub("8000|6379", lambda port: str(ports[port[0]]), check)
        return service.start(*json.loads(check), **env).wait() == 0

    try:
        assert not is_healthy("worker", worker)
        service.start(
            *config["redis"]["command"], "--bind", "127.0.0.1", "--port", service.redis_port
        )
        service.gateway = service.start(*image_command(config["gateway"]), **gateway)
        service.start(*image_command(config["worker"]), **worker)
        eventually(lambda: "worker ready" in service.log() and service.is_live())
        for name, env in (("redis", {}), ("gateway", gateway), ("worker", worker)):
            assert is_healthy(name, env), name

        job = service.segment(small_scan())
        assert job["status"] == "succeeded", job["error"]
        for path in (*job["links"].values(), "/", "/docs", "/jobs.csv", "/metrics"):
            assert service.client.get(path).is_success, path
        assert "hippocampus" in service.client.get("/models").text
    finally:
        service.kill_everything()
        print(service.log())
