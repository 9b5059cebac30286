"""What `docker compose up` would start."""

import subprocess

import pytest

from app.api.settings import GatewaySettings
from tests.app.service import COMMAND
from tests.docker.conftest import CPU, ROOT


def gpus_of(service):
    devices = service.get("deploy", {}).get("resources", {}).get("reservations", {}).get("devices")
    return [gpu for device in devices or [] for gpu in device["device_ids"]]


@pytest.mark.parametrize(
    ("settings", "address"), [({}, "127.0.0.1"), ({"publish": "0.0.0.0"}, "0.0.0.0")]
)
def test_one_variable_sets_the_only_published_port_and_the_key_check(compose, settings, address):
    services = compose("--profile", "*", **settings)
    ports = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert {name: [port["host_ip"] for port in ports[name]] for name in ports} == {
        "gateway": [address]
    }
    assert services["gateway"]["environment"]["BISEGMAMBA_CONTAINER_PUBLISHED_ON"] == address


def test_each_worker_has_a_gpu_of_its_own(compose):
    assert {name: gpus_of(service) for name, service in compose().items()} == {
        "gateway": [],
        "redis": [],
        "worker": ["0"],
    }
    gpus = [gpu for service in compose("--profile", "4-gpus").values() for gpu in gpus_of(service)]
    assert sorted(gpus) == ["0", "1", "2", "3"]


def test_the_cpu_override_asks_for_no_gpu(compose):
    services = compose(*CPU, "--profile", "train")
    assert not any(map(gpus_of, services.values()))
    assert services["worker"]["build"]["target"] == "worker-cpu"


def test_training_writes_where_the_gateway_and_workers_read(compose):
    services = compose("--profile", "train")
    mounts = {
        name: (volume["source"], volume.get("read_only", False))
        for name, service in services.items()
        for volume in service["volumes"]
        if volume["target"] == "/models"
    }
    assert mounts == {
        "gateway": ("models", True),
        "worker": ("models", True),
        "train": ("models", False),
    }
    assert services["train"]["command"] == ["--out", "/models/carotid"]


def test_every_variable_that_is_passed_on_is_a_setting(compose):
    known = {f"BISEGMAMBA_{name.upper()}" for name in GatewaySettings.model_fields}
    assert set(compose()["gateway"]["environment"]) <= known


def test_the_dockerfile_passes_its_linter(tool):
    # Its slow checks would ask image registries; and Compose builds each stage as a target.
    command = [
        tool(COMMAND.with_name("tally")),
        "lint",
        "--slow-checks=off",
        "--fail-level=warning",
    ]
    ended = subprocess.run(
        [*command, "--ignore=tally/no-unreachable-stages", "docker/Dockerfile"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
