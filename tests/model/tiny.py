"""Small model folders with seeded random weights, for tests."""

from dataclasses import replace

import torch

from model.card import CAROTID_LABELS, Channel, ModelCard
from model.folder import save_model
from model.inference.recipe import CtNormalisation, Recipe, ZScore
from model.network import BiSegMamba
from model.network.config import NetworkConfig


def tiny_card(*, labels=CAROTID_LABELS, channels=("ct",), modality="CT", recipe=None, **fields):
    """`recipe` holds changes to the default one, and `fields` the card's other fields."""
    scheme = CtNormalisation(200, 200, -200, 900) if modality == "CT" else ZScore()
    default = Recipe((1.0, 1.0, 1.0), (scheme,) * len(channels), (32, 32, 32))
    if labels == CAROTID_LABELS:
        fields.setdefault("regions", {"foreground": (1, 2)})
    return ModelCard(
        preset="carotid",
        network=NetworkConfig(len(channels), len(labels) + 1, (16, 16, 16, 16), **_SMALL),
        recipe=replace(default, **(recipe or {})),
        channels=tuple(Channel(name=name, modality=modality) for name in channels),
        labels=labels,
        **fields,
    )


def tiny_model(path, *, seed=0, **settings):
    """Writes a model folder and returns its path. `settings` are `tiny_card`'s."""
    card = tiny_card(**settings)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        state = BiSegMamba(card.network).state_dict()
    save_model(path, card, {key: value.numpy() for key, value in state.items()}, overwrite=True)
    return path


_SMALL = {
    "stem_kernel": (3, 3, 3),
    "stem_strides": ((2, 2, 2), (2, 2, 2)),
    "merges": ((2, 2, 2), (2, 2, 2), (1, 1, 1)),
    "local_blocks": ("none", "none", "none", "none"),
    "scans": ("none", "none", "none", "forward"),
    "auxiliary_heads": False,
}
