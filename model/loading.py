"""Finding a device by its name, and loading a model's weights."""

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from model.errors import Refused
from model.folder import WEIGHTS_FILE, ModelFolder
from model.network import BiSegMamba
from model.network.ensemble import Ensemble


def choose_device(name: str | torch.device | None) -> torch.device:
    """Without a name: the GPU if there is one."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    known = ["cpu", *(["cuda"] if gpus else []), *gpus]
    if str(name) not in known:
        raise Refused(f"There is no device '{name}' here (available: {', '.join(known)}).")
    return torch.device(str(name))


def load_network(folder: ModelFolder) -> BiSegMamba:
    """In eval mode and float32, whatever precision the weights were saved in."""
    config, members = folder.card.network, folder.card.members
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to draw
        network = Ensemble(config, members) if members > 1 else BiSegMamba(config)
    try:
        network.load_state_dict(load_file(folder.path / WEIGHTS_FILE))
    except (SafetensorError, RuntimeError, OSError) as error:
        raise Refused(
            f"The weights of model '{folder.name}' are damaged or do not fit its model.json."
        ) from error
    return network.eval().requires_grad_(False)
