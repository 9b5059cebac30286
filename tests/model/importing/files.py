"""Checkpoints and plans as the authors' code writes them, around a small network."""

import pickle
from collections import OrderedDict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from model.network import BiSegMamba
from model.network.authors import authors_key
from model.network.config import PRESETS


@cache
def network(preset):
    torch.manual_seed(0)
    return BiSegMamba(replace(PRESETS[preset], widths=(16, 16, 16, 16))).eval()


def weights(preset, prefix=""):
    return {prefix + authors_key(k): v.clone() for k, v in network(preset).state_dict().items()}


def write_checkpoint(folder, state):
    path = folder / "fold_0" / "model_final_checkpoint.model"
    path.parent.mkdir(parents=True)
    history = ([np.float32(0.5)], [np.float64(0.4)], [], [])
    best = (np.int64(3), np.float64(0.1), np.float64(0.9))
    torch.save({"epoch": 3, "state_dict": state, "plot_stuff": history, "best_stuff": best}, path)
    return path


def plans(labels=2, scheme="CT", **changes):
    statistics = {"mean": 300, "sd": 150, "percentile_00_5": -20, "percentile_99_5": 700}
    return {
        "num_modalities": 1,
        "num_classes": labels,
        "plans_per_stage": {
            1: {"current_spacing": np.array([2.0, 0.5, 0.75]), "patch_size": np.array([8, 8, 8])},
            0: {"current_spacing": np.array([4.0, 4.0, 4.0])},
        },
        "transpose_forward": [np.int64(2), 0, 1],
        "normalization_schemes": OrderedDict({0: scheme}),
        "use_mask_for_norm": OrderedDict({0: np.bool_(scheme != "CT")}),
        "dataset_properties": {
            "intensityproperties": {0: {k: np.float32(v) for k, v in statistics.items()}}
        },
        "list_of_npz_files": [np.str_("private/Jane_Doe.npz")],
    } | changes


def write_pickle(path, content, protocol=4):
    path.write_bytes(pickle.dumps(content, protocol))
    return path


class Touches:
    """Creates a file if it is unpickled without restriction."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)
