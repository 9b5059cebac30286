"""The plain twins against torch's stock layers."""

from collections import defaultdict
from unittest import mock

import pytest
import torch
import torch.nn.functional as F

from benchmarks.stock import stepwise_scan
from model.kernels import buffer_pool, slabs
from model.kernels.conv import winograd
from model.kernels.conv.convolve import convolve
from model.kernels.conv.depthwise import depthwise
from model.kernels.conv.pointwise import upsample
from model.kernels.norm.norm import materialise, normalise
from model.kernels.packed_weights import cast
from model.kernels.selective_scan import recurrence
from tests.model.kernels.twins import assert_close, assert_gradients_agree, noise


def stock(layer):
    return lambda x, *args, **kw: layer(x.movedim(-1, 1), *args, **kw).movedim(1, -1)


@pytest.mark.parametrize("depth", [16, 19, 21])
@pytest.mark.parametrize(
    ("size", "stride", "dilation"), [(3, 1, 1), (3, 2, 1), (3, 1, 2), (5, 1, 1), (1, 1, 1)]
)
@torch.no_grad()
def test_slabs_give_the_whole_convolution(monkeypatch, depth, size, stride, dilation):
    monkeypatch.setattr(slabs, "SLAB_VALUES", 1)
    x, weight = noise(2, depth, 4, 5, 16), noise(8, 16, size, size, size)
    got = normalise(convolve(normalise(x, "gelu"), weight, None, (stride,) * 3, dilation))
    want = F.gelu(stock(F.instance_norm)(x))
    want = stock(F.conv3d)(want, weight, None, stride, dilation * (size // 2), dilation)
    assert_close(materialise(got), stock(F.instance_norm)(want), 1e-5)


@torch.no_grad()
def test_winograd_gives_the_direct_convolution(monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_VALUES", 1)
    x, weight = torch.randn(1, 14, 5, 7, 48), torch.randn(16, 48, 3, 3, 3)
    with mock.patch.object(winograd, "convolve", wraps=winograd.convolve) as spy:
        assert_close(materialise(convolve(x, weight)), stock(F.conv3d)(x, weight, padding=1), 1e-5)
    assert spy.call_count == 3 * torch.backends.mkldnn.is_available()


@torch.no_grad()
def test_slabs_give_the_whole_upsampling(monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_VALUES", 3 * 2 * 4 * 5 * 32)
    x, weight = noise(2, 7, 4, 5, 16), noise(16, 8, 2, 1, 2)
    want = stock(F.conv_transpose3d)(x, weight, stride=(2, 1, 2))
    assert_close(materialise(upsample(x, weight)), want, 1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize("shape", [(2, 4, 4), (4, 1, 3), (6, 7, 5)])
@pytest.mark.parametrize(("size", "dilation"), [(3, 1), (3, 2), (5, 1)])
def test_convolution_gradients_even_on_maps_smaller_than_the_kernel(
    dtype, tolerance, shape, size, dilation
):
    for ours, groups in ((convolve, 1), (depthwise, 32)):
        assert_gradients_agree(
            lambda x, w, ours=ours: ours(x, w, dilation=dilation),
            lambda x, w, groups=groups: stock(F.conv3d)(x, w, None, 1, "same", dilation, groups),
            [noise(2, *shape, 32)],
            [noise(32, 32 // groups, size, size, size)],
            dtype,
            tolerance,
        )


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
def test_norm_gradients(dtype, tolerance):
    assert_gradients_agree(
        lambda x, *affine: normalise(x, "gelu", affine),
        lambda x, gain, bias: F.gelu(stock(F.instance_norm)(x, weight=gain, bias=bias)),
        [noise(2, 5, 6, 7, 16) + 1],
        [noise(16), noise(16)],
        dtype,
        tolerance,
    )


@torch.no_grad()
def test_norm_keeps_a_large_nearly_constant_map():
    x = torch.full((1, 64, 128, 128, 2), 3.3)
    x[:, :2] += torch.randn(2, 128, 128, 2)
    assert_close(materialise(normalise(x)), stock(F.instance_norm)(x.double()), 1e-4)


@pytest.mark.parametrize("tokens", [1, 8, 37])
def test_recurrence_and_its_gradients_across_blocks(monkeypatch, tokens):
    monkeypatch.setitem(recurrence._BLOCK_VALUES, "cpu", 11 * 3 * 16 * 8)
    u, step, a = (
        noise(3, tokens + 1, 8),
        F.softplus(noise(3, tokens + 1, 8) - 2),
        -noise(8, 16).exp(),
    )
    inputs = [u, step, a, noise(3, tokens + 1, 16), noise(3, tokens + 1, 16)]
    assert_gradients_agree(recurrence.recur, stepwise_scan, inputs, [], torch.float32, 1e-5)


@torch.no_grad()
def test_a_layout_is_kept_until_its_parameter_changes():
    weight, like = torch.nn.Parameter(torch.ones(3)), torch.empty(0).half()
    assert cast(weight, like) is cast(weight, like)
    weight += 1
    assert cast(weight, like).tolist() == [2, 2, 2]


def test_memory_is_recycled_only_when_no_view_is_left():
    with buffer_pool.pooling(defaultdict(list)):
        view = buffer_pool.empty((4, 4), torch.float32)[:1]
        address, other = view.data_ptr(), buffer_pool.empty((4, 4), torch.float32)
        assert other.data_ptr() != address
        del view
        assert buffer_pool.empty((2, 8), torch.float32).data_ptr() == address
