"""The four presets against the outputs of the authors' own networks."""

import pytest
import torch

from model.errors import Refused
from model.network import from_authors_state
from model.network.config import PRESETS
from tests.model.network.stand_in import Golden


@pytest.mark.parametrize("preset", PRESETS)
@torch.no_grad()
def test_outputs_match(shared, preset):
    golden = Golden(shared, preset)
    network = from_authors_state(preset, golden.state)
    assert network.config == PRESETS[preset]
    assert not network.training
    assert sum(p.numel() for p in network.parameters()) == golden.spec["parameters"]
    heads = network.config.auxiliary_heads
    outputs = network(golden.image, deep_supervision=True) if heads else [network(golden.image)]
    for name, output in zip(golden.spec["output_shapes"], outputs, strict=True):
        assert golden.error(name, output) < 1e-3


@pytest.mark.gpu
@pytest.mark.parametrize("preset", PRESETS)
@torch.no_grad()
def test_the_tuned_path_matches(shared, preset):
    golden = Golden(shared, preset)
    network = from_authors_state(preset, golden.state).cuda()
    assert golden.error("logits", network(golden.image.cuda().half())) < 0.03


def test_every_misfit_is_named(shared):
    state = {f"module.{key}": value for key, value in Golden(shared, "carotid").state.items()}
    del state["module.decoder4.psi.0.bias"]
    state["module.extra"] = state["module.vit.mlps.1.fc1.bias"] = torch.zeros(2)
    faults = r"lacks decoder4.psi.0.bias; .* unknown extra; .* shape for vit.mlps.1.fc1.bias"
    with pytest.raises(Refused, match=faults):
        from_authors_state("carotid", state)


def test_another_network_is_refused():
    with pytest.raises(Refused, match="no BiSegMamba"):
        from_authors_state("carotid", {"conv.weight": torch.zeros(3, 1, 1, 1, 1)})
