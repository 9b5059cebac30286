"""What every test may use: the reference data, system tools and the GPU mark."""

import os
import shutil
from pathlib import Path

import pytest

NO_GPU = "needs a CUDA device"

if not shutil.which("nvidia-smi"):  # must be set before anything imports Triton
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session")
def shared():
    """The folder of goldens and public scans, which is not part of the repository."""
    folder = os.environ.get("BISEGMAMBA_TEST_DATA")
    if not folder:
        pytest.skip("BISEGMAMBA_TEST_DATA does not name the reference data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def tool():
    """Finds a program on PATH, or skips."""

    def find(name):
        return shutil.which(name) or pytest.skip(f"{name} is not installed")

    return find


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip(NO_GPU)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With BISEGMAMBA_TEST_STRICT set, as in CI, only a missing GPU excuses a test."""
    report = yield
    strict = os.environ.get("BISEGMAMBA_TEST_STRICT")
    if strict and report.skipped and NO_GPU not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure here: {report.longrepr}"
    return report
