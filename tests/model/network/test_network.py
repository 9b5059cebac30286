from dataclasses import replace

import pytest
import torch

from benchmarks.stock import stock_network
from model.kernels.selfcheck import relative_error
from model.network import BiSegMamba, from_authors_state
from model.network.authors import authors_key
from model.network.config import PRESETS, preset_config
from tests.model.network.stand_in import opened_network


def small(preset, **changes):
    """Compact, with strides that leave the last stage enough voxels of a small image."""
    return replace(preset_config(preset, "compact"), stem_strides=((1, 2, 1), (1, 1, 1)), **changes)


CONFIGS = {preset: small(preset) for preset in PRESETS} | {
    "ablated": small(
        "carotid",
        local_blocks=("none", "mixer", "large_kernel", "none"),
        scans=("none", "none", "forward", "none"),
        fusion="sum",
    )
}


def image(config, batch=2):
    return torch.randn(batch, config.in_channels, 16, 32, 24)


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
@torch.no_grad()
def test_a_batch_equals_single_runs_on_stock_layers(config):
    network, images = opened_network(config), image(config)
    want = torch.cat([stock_network(network)(one[None]) for one in images])
    assert relative_error(network(images), want) < 1e-4


def test_gradients_equal_those_of_stock_layers():
    network = opened_network(small("carotid", auxiliary_heads=False))
    images, parameters = image(network.config), list(network.parameters())

    def gradient(forward):
        parts = torch.autograd.grad(forward(images).square().mean(), parameters)
        return torch.cat([part.flatten() for part in parts])

    # Rounding flips the ReLUs nearest zero, which costs far more than the rounding itself.
    assert relative_error(gradient(network), gradient(stock_network(network))) < 0.02


@torch.no_grad()
def test_new_weights_are_used_at_once():
    network, other = opened_network(CONFIGS["carotid"]), BiSegMamba(CONFIGS["carotid"])
    images = image(network.config, 1)
    network(images)
    network.load_state_dict(other.state_dict())
    assert torch.equal(network(images), other(images))


def test_a_checkpoint_tells_its_own_settings():
    config = replace(CONFIGS["ablated"], classes=5, in_channels=2, up_block="unetr")
    state = {authors_key(key): value for key, value in BiSegMamba(config).state_dict().items()}
    state["vit.stages.2.0.fb_logits"] = state["vit.stages.2.1.fb_logits"] = torch.zeros(3, 2, 64)
    want = replace(config, scans=("none", "none", "learned", "none"))
    assert from_authors_state("carotid", state).config == want


@pytest.mark.parametrize("size", [(16, 32, 32), (32, 40, 64)])
def test_a_size_it_cannot_take_is_explained(size):
    with pytest.raises(ValueError, match=r"multiples of \(16, 32, 32\)"):
        BiSegMamba(preset_config("carotid", "compact"))(torch.zeros(1, 1, *size))
