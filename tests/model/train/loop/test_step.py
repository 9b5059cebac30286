import copy
import math

import pytest
import torch
from torch import nn

from model.kernels.selfcheck import Mode, relative_error
from model.network import BiSegMamba
from model.train.loop import step as step_module
from model.train.loop.loss import patch_loss
from model.train.loop.optimisers import Muon
from model.train.loop.step import FIRST_LOSS_SCALE, Step
from model.train.run import Objective, Optimisation
from tests.model.tiny import tiny_card

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
OPTIMISERS = ["sgd", "adamw", "muon"]


def make_step(optimiser, device="cpu", precision="float32"):
    torch.manual_seed(0)
    network = BiSegMamba(tiny_card().network).to(device)
    return Step(
        network, Optimisation(optimiser=optimiser, rate=1, precision=precision), Objective()
    )


def batch(seed, device="cpu"):
    images = torch.randn(2, 1, 32, 32, 32, generator=torch.Generator().manual_seed(seed))
    return images.to(device), (images[:, 0] > 0).byte().to(device)


def weights(network):
    return nn.utils.parameters_to_vector(network.parameters()).detach().clone()


def test_sgd_steps_are_those_of_a_plain_torch_loop():
    step = make_step("sgd")
    plain, start = copy.deepcopy(step.network), weights(step.network)
    sgd = torch.optim.SGD(plain.parameters(), momentum=0.99, nesterov=True, weight_decay=3e-5)
    for seed, rate in enumerate((0.01, 0.004)):
        images, classes = batch(seed)
        step(images, classes, rate)
        sgd.zero_grad()
        patch_loss(plain(images), classes, Objective()).backward()
        nn.utils.clip_grad_norm_(plain.parameters(), 12)
        sgd.param_groups[0]["lr"] = rate
        sgd.step()
    assert relative_error(weights(step.network) - start, weights(plain) - start) < 1e-2


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_is_torchs_on_a_matrix(shape):
    torch.manual_seed(0)
    ours, theirs = (nn.Parameter(torch.zeros(shape)) for _ in range(2))
    muon = Muon([ours], torch.tensor(0.1), torch.float32)
    muon.found_inf = torch.zeros(())
    reference = torch.optim.Muon([theirs], 0.1, Muon.WEIGHT_DECAY, Muon.MOMENTUM)
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        muon.step()
        reference.step()
    assert relative_error(ours, theirs) < 0.05  # torch's iterates in bfloat16


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_a_step_without_a_finite_loss_might_as_well_not_have_been(optimiser, device):
    disturbed, calm = make_step(optimiser, device), make_step(optimiser, device)
    for seed in range(3):  # on a GPU, the later ones replay a graph
        images, classes = batch(seed, device)
        assert disturbed(images * math.nan, classes, 0.01).isnan()
        before = weights(disturbed.network)
        disturbed(images * math.nan, classes, 0.01)
        assert torch.equal(weights(disturbed.network), before)
        for step in (disturbed, calm):
            step(images, classes, 0.01)
    if device == "cpu":  # a GPU sums in no fixed order
        assert torch.equal(weights(disturbed.network), weights(calm.network))
    assert weights(disturbed.network).isfinite().all()


def test_an_overflow_in_half_precision_skips_the_step_and_halves_the_scale(monkeypatch):
    monkeypatch.setattr(step_module, "training_mode", lambda *_: Mode(torch.float16))
    step = make_step("sgd")
    step.loss_scale.fill_(2.0**40)
    before = weights(step.network)
    assert step(*batch(0), 0.01).isfinite()
    assert torch.equal(weights(step.network), before)
    assert step.loss_scale == 2.0**39

    step.loss_scale.fill_(FIRST_LOSS_SCALE / 16)
    step(*batch(0), 0.01)
    assert step.loss_scale > FIRST_LOSS_SCALE / 16
    monkeypatch.undo()
    exact = make_step("sgd")
    exact(*batch(0), 0.01)
    assert relative_error(step.gradient, exact.gradient) < 0.3  # unscaled, to fp16's accuracy


@pytest.mark.gpu
@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_a_replayed_graph_follows_the_rate_and_learns_as_eager_steps_do(optimiser):
    graphed, eager = (make_step(optimiser, "cuda", "mixed") for _ in range(2))
    eager.may_capture = False
    losses = [
        [step(*batch(seed, "cuda"), 0.005).item() for seed in range(30)]
        for step in (graphed, eager)
    ]
    assert graphed.graph is not None
    assert graphed.mode.dtype == torch.float16
    assert losses[0] == pytest.approx(losses[1], abs=0.05)
    assert losses[0][-1] < losses[0][0] - 0.1

    before = weights(graphed.network)
    graphed(*batch(0, "cuda"), 0.0)
    assert torch.equal(weights(graphed.network), before)
