"""Compose's own reading of our files, which needs no Docker engine."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.app.service import environment

ROOT = Path(__file__).parents[2]
CPU = ("-f", "docker-compose.cpu.yml")


@pytest.fixture(scope="session")
def compose(tool):
    def services(*options, **settings):
        command = [tool("docker-compose"), "--env-file", "/dev/null", "-f", "docker-compose.yml"]
        command += [*options, "config", "--format", "json"]
        config = subprocess.check_output(command, cwd=ROOT, env=environment(**settings))
        return json.loads(config)["services"]

    return services
