"""Weights that open every branch. Fresh ones make most blocks the identity, hiding mistakes."""

import json
import runpy

import numpy as np
import torch

from model.network import BiSegMamba


@torch.no_grad()
def opened_network(config):
    torch.manual_seed(0)
    network = BiSegMamba(config).eval()
    for name, parameter in network.named_parameters():
        if name.endswith(("gamma", "norm.weight")):
            parameter.uniform_(0.5, 1.5)
        elif name.endswith(("bias", "direction_logits")):
            parameter.uniform_(-0.5, 0.5)
    return network


class Golden:
    """Stand-in weights in the authors' key layout, an image, and their network's outputs."""

    def __init__(self, shared, preset):
        folder = shared / "network"
        self.recipe = runpy.run_path(str(folder / "recipe.py"))
        self.spec = json.loads((folder / f"{preset}.json").read_text())
        self.outputs = np.load(folder / f"{preset}.npz")
        self.state = self.recipe["weights"](self.spec["keys"], self.spec["seed"])
        self.image = torch.from_numpy(
            self.recipe["image"](self.spec["input_shape"], self.spec["seed"])
        )

    def error(self, name, output):
        assert list(output.shape) == self.spec["output_shapes"][name]
        want = self.outputs[name]
        got = self.recipe["sample"](output.float().cpu().numpy(), len(want))
        return np.linalg.norm(got - want) / np.linalg.norm(want)
