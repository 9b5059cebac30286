import pytest
import torch

from model.kernels import backend
from tests.model.kernels.twins import DEVICE


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.fixture
def launched(monkeypatch):
    """Lets Triton take maps on DEVICE, and collects the names of the kernels that ran."""
    triton = pytest.importorskip("triton")
    if DEVICE == "cpu":
        monkeypatch.setattr(backend, "shared_memory", lambda device: 227 * 1024)
    names, kernel = set(), triton.runtime.KernelInterface
    launcher = kernel.__getitem__

    def record(self, grid):
        names.add(self.fn.__name__)
        return launcher(self, grid)

    monkeypatch.setattr(kernel, "__getitem__", record)
    return names
