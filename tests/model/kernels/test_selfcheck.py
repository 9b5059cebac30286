import pytest
import torch

from model.kernels import backend
from model.kernels.selfcheck import PLAIN, Mode, fastest_verified_mode


def crash(x):
    raise RuntimeError("no compiler")


def test_a_sound_fast_path_is_kept():
    assert fastest_verified_mode(torch.rand(9).to) == Mode(torch.float16, backend.FAST_PATHS)


@pytest.mark.parametrize(("fault", "reason"), [(crash, "no compiler"), (torch.neg, "differs")])
def test_a_faulty_kernel_is_dropped_with_its_reason(monkeypatch, caplog, fault, reason):
    monkeypatch.setattr(backend, "shared_memory", lambda device: 1)

    def run(dtype):
        x = torch.ones(9, dtype=dtype)
        return fault(x) if backend.on_triton(x) else x

    assert fastest_verified_mode(run) == Mode(torch.float16)
    assert reason in caplog.text


def test_fp16_is_dropped_when_it_overflows():
    assert fastest_verified_mode(torch.full((9,), 1e6).to) == PLAIN
