"""Compose's own reading of our files, which needs no Docker engine."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.app.service import environment

ROOT = Path(__file__).parents[2]
CPU = ("-f", "docker-compose.cpu.yml")


@pytest.fixture(scope="session")
def compose(tool):
    program = tool("docker-compose")
    version = subprocess.check_output([program, "version", "--short"], text=True)
    numbers = tuple(map(int, re.findall(r"\d+", version)))  # none in conda-forge's "dev"
    if numbers and numbers < (2, 24):
        pytest.skip("docker-compose is older than 2.24")

    def services(*options, **settings):
        command = [program, "--env-file", "/dev/null", "-f", "docker-compose.yml"]
        command += [*options, "config", "--format", "json"]
        config = subprocess.check_output(command, cwd=ROOT, env=environment(**settings))
        return json.loads(config)["services"]

    return services
