import pytest
import torch

from model.errors import Refused
from model.inference.engine import Engine
from model.kernels.selfcheck import Mode, relative_error
from model.network.config import PRESETS, WINDOWS, preset_config
from tests.model.network.stand_in import opened_network

WINDOW = (32, 32, 32)


@pytest.fixture
def network():
    return opened_network(preset_config("carotid", "compact")).requires_grad_(False)


def test_it_keeps_the_weights_it_was_given(network):
    windows = torch.randn(2, 1, *WINDOW)
    engine, want = Engine(network, WINDOW, "cpu"), network(windows).movedim(1, -1)
    network.classify.bias += 1
    assert relative_error(engine(windows), want) < 1e-3


def test_only_a_window_that_overflows_is_redone_in_fp32(network):
    engine, windows = Engine(network, WINDOW, "cpu"), torch.randn(2, 1, *WINDOW)
    windows[1] *= 1e6
    want = engine(windows).clone()
    engine._mode = Mode(torch.float16)
    got = engine(windows)
    assert torch.equal(got[0], got[0].half().float())
    assert relative_error(got[1], want[1]) < 1e-3


def test_damaged_weights_give_no_mask(network):
    network.classify.bias[0] = torch.nan
    with pytest.raises(Refused, match="not finite"):
        Engine(network, WINDOW, "cpu")(torch.randn(1, 1, *WINDOW))


def test_it_shrinks_down_to_one_window(network):
    engine = Engine(network, WINDOW, "cpu")
    assert [engine.batch for _ in iter(engine.shrink, False)] == [4, 2, 1]


@pytest.mark.gpu
@pytest.mark.parametrize("size", ["paper", "compact"])
@pytest.mark.parametrize("preset", PRESETS)
@torch.no_grad()
def test_the_replayed_graph_equals_fp32(preset, size):
    pytest.importorskip("triton")
    network = opened_network(preset_config(preset, size)).cuda()
    engine = Engine(network, WINDOWS[preset], "cuda")
    for count, scale in ((engine.batch, 1), (1, 1e6), (1, 1)):
        shape = count, network.config.in_channels, *WINDOWS[preset]
        windows = torch.randn(shape, device="cuda") * scale
        assert relative_error(engine(windows)[-1:], network(windows[-1:]).movedim(1, -1)) < 0.03
    assert "fp16, Triton" in engine.describe()
