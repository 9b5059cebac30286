"""Each Triton kernel against its plain twin: on a GPU, or else in Triton's interpreter."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from model.kernels import backend
from model.kernels.blend.blend import blend
from model.kernels.conv.convolve import convolve
from model.kernels.conv.depthwise import depthwise
from model.kernels.conv.pointwise import pointwise, upsample
from model.kernels.norm.norm import add, materialise, mean, normalise, scaled
from model.kernels.selective_scan.recurrence import recur
from model.kernels.selective_scan.scan import ScanWeights, selective_scan
from model.network.config import preset_config
from tests.model.kernels.twins import (
    DEVICE,
    assert_close,
    assert_gradients_agree,
    assert_twins_agree,
    noise,
)
from tests.model.network.stand_in import opened_network

ACTIVATIONS = ["none", "relu", "leaky", "gelu"]


@pytest.mark.parametrize(
    ("act", "width"), [("none", 16), ("relu", 48), ("leaky", 96), ("gelu", 144)]
)
def test_norm_and_sum(launched, act, width):
    affine = noise(width), noise(width)

    def operation(x, y):
        twice = normalise(normalise(x, "relu"), act, affine)
        return add(normalise(y, act, affine), scaled(materialise(twice), mean(x)), act)

    assert_twins_agree(operation, noise(2, 3, 5, 11, width) + 0.5, noise(2, 3, 5, 11, width))
    assert launched == {"_sweep", "_fold"}


@torch.no_grad()
def test_an_overflow_is_not_hidden_by_relu(launched):
    x = noise(1, 2, 2, 4, 16).half()
    x[0, 0, 0, 0, 3] = torch.inf
    assert add(normalise(x, "relu"), torch.zeros_like(x))[..., 3].isnan().all()
    assert "_sweep" in launched


@pytest.mark.parametrize("width", [16, 32, 48])
def test_conv3(launched, width):
    x, weight = noise(2, 3, 3, 70, width) + 0.5, noise(width, width, 3, 3, 3, scale=0.03)
    assert_twins_agree(lambda x: convolve(normalise(x, "relu"), weight), x)
    assert "_conv3" in launched or backend.shared_memory(x.device) < 208 * 1024


def test_conv3_leaves_negative_gains_to_the_library(launched):
    weight, affine = noise(16, 16, 3, 3, 3, scale=0.05), (-noise(16).abs(), noise(16))
    x = noise(1, 2, 3, 70, 16)
    assert_twins_agree(lambda x: convolve(normalise(x, "relu", affine), weight), x)
    assert "_conv3" not in launched


@pytest.mark.parametrize(("width", "kernel"), [(48, (5, 5, 5)), (16, (3, 5, 5))])
def test_stem(launched, width, kernel):
    weight = noise(width, 1, *kernel, scale=0.1)
    assert_twins_agree(lambda x: convolve(x, weight), noise(1, 4, 7, 19, 1))
    assert_twins_agree(lambda x: normalise(convolve(x, weight)), noise(2, 5, 21, 20, 1))
    assert "_stem" in launched


@pytest.mark.parametrize(("inputs", "k", "n"), [(1, 48, 3), (1, 96, 48), (2, 16, 16), (3, 48, 48)])
def test_pointwise(launched, inputs, k, n):
    weight, bias = noise(n, inputs * k, scale=0.1), noise(n)
    maps = [noise(2, 3, 9, 11, k) for _ in range(inputs)]
    assert_twins_agree(
        lambda x, *rest: pointwise([normalise(x, "gelu"), *rest], weight, bias), *maps
    )
    assert_twins_agree(lambda *maps: normalise(pointwise(maps, weight)), *maps)
    assert "_pointwise" in launched


@pytest.mark.parametrize("factor", [(2, 2, 2), (1, 2, 2), (1, 1, 1)])
def test_upsample(launched, factor):
    weight = noise(32, 16, *factor, scale=0.2)
    assert_twins_agree(lambda x: normalise(upsample(x, weight)), noise(2, 3, 5, 7, 32))
    assert "_pointwise" in launched


@pytest.mark.parametrize(("kernel", "dilation"), [((3, 3, 3), 2), ((5, 5, 5), 1), ((1, 3, 3), 1)])
def test_depthwise_and_its_gradients(launched, kernel, dilation):
    def operation(x, weight):
        return depthwise(x, weight, dilation)

    maps, weights = [noise(2, 3, 9, 11, 48 if kernel[0] == 1 else 16)], []
    weights.append(noise(maps[0].shape[-1], 1, *kernel, scale=0.2))
    assert_gradients_agree(operation, operation, maps, weights, torch.float16)
    assert launched == {"_depthwise", "_depthwise_weight_backward"}


@pytest.mark.parametrize("act", ACTIVATIONS)
def test_norm_gradients(launched, act):
    def operation(x, *affine):
        return normalise(x, act, affine or None)

    maps = [(noise(2, 3, 5, 12, 48) + 0.5).half().float()]
    assert_gradients_agree(operation, operation, maps, [noise(48), noise(48)], torch.float16)
    assert_gradients_agree(operation, operation, maps, [], torch.float16)
    assert "_norm_backward" in launched


def test_recurrence_gradients(launched):
    def operation(u, b, c, step, a):
        return recur(u, step, a, b, c)

    maps = [noise(2, 11, 16) for _ in range(3)]
    weights = [F.softplus(noise(2, 11, 16) - 1), -noise(16, 16).exp()]
    assert_gradients_agree(operation, operation, maps, weights, torch.float16)
    assert launched == {"_scan_forward", "_scan_backward"}


def scan_case(ways, tokens, inner):
    order = torch.stack([torch.randperm(tokens, device=DEVICE) for _ in range(ways)]).int()
    shapes = (inner, 1, 4), (inner,), (34, inner), (inner, 2), (inner,), (inner, 16), (inner,)
    return noise(2, tokens, 2 * inner), order, [noise(*shape, scale=0.4) for shape in shapes]


def test_scan(launched):
    xz, order, weights = scan_case(ways=3, tokens=19, inner=16)
    assert_twins_agree(lambda xz: selective_scan(xz, order, ScanWeights(*weights)), xz)
    assert launched == {"_causal_conv", "_scan"}


@pytest.mark.gpu
def test_mamba_ssm_gives_the_same_output_and_gradients():
    if not backend.mamba_ssm_available():
        pytest.skip("needs a CUDA device and `make setup-mamba`")
    xz, order, weights = scan_case(ways=6, tokens=150, inner=64)

    def along(*paths):
        def operation(xz, *weights):
            with backend.allowing(frozenset(paths)):
                assert backend.on_mamba_ssm(xz) == bool(paths)
                return selective_scan(xz, order, ScanWeights(*weights))

        return operation

    assert_gradients_agree(along("mamba_ssm"), along(), [xz], weights, torch.float32)


@pytest.mark.parametrize("softmax", [True, False])
@pytest.mark.parametrize("classes_last", [True, False])
def test_blend(launched, softmax, classes_last):
    logits, weight, volume = noise(4, 7, 13, 3), noise(4, 7, 13), noise(9, 11, 21, 3)
    want = volume.clone()
    want[2:6, 3:10, 1:14] += (logits.softmax(-1) if softmax else logits) * weight[..., None]
    for dtype in (torch.float32, torch.float16):
        got = volume.clone() if classes_last else volume.movedim(-1, 0).contiguous().movedim(0, -1)
        blend(logits.to(dtype), weight, got, (2, 3, 1), softmax)
        assert_close(got, want, 1e-6)
    assert launched == {"_blend"}


@torch.no_grad()
def test_the_kernels_compose_into_the_network(launched):
    config = replace(
        preset_config("carotid", "compact"),
        widths=(16, 16, 16, 16),
        stem_strides=((1, 1, 2), (1, 1, 2)),
        merges=((1, 1, 2), (2, 1, 1), (1, 2, 1)),
        local_blocks=("mixer", "none", "none", "none"),
        scans=("none", "none", "none", "forward"),
    )
    network, image = opened_network(config).to(DEVICE), noise(1, 1, 2, 2, 96)
    assert_close(network(image.half()), network(image), 0.03)
    assert {"_stem", "_conv3", "_pointwise", "_depthwise", "_scan"} <= launched
