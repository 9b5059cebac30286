"""Trains one network of a run, and leaves it with the weights that will be stored."""

from time import monotonic
from typing import Any

import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from model.console import bar, say
from model.errors import Refused
from model.network import BiSegMamba
from model.train.loop.fit import Fit
from model.train.run import Plan, Run
from model.train.summary import describe_position


def fitted(run: Run, plan: Plan, device: torch.device, started: float) -> BiSegMamba:
    network = BiSegMamba(plan.card.network)
    network.load_state_dict(load_file(run.first_weights))
    try:
        fit = Fit(run, plan, network.to(device), device)
        if fit.position.steps:
            say(f"Resuming at step {fit.position.steps}.")
        else:
            fit.position.setup_seconds = monotonic() - started
        with bar("Training", 1, time_left=False) as training:
            fit.to_the_end(lambda at: training.show(at.done, describe_position(at)))
    except torch.OutOfMemoryError as error:
        raise Refused(
            "The GPU ran out of memory; --resume once it is free, or --overwrite with a smaller"
            " --batch, --window or --size."
        ) from error
    return network


def round_to_half(network: BiSegMamba) -> dict[str, NDArray[Any]]:
    """In place, so that the weights are scored as they are stored. Returns them."""
    state = {key: value.half().cpu() for key, value in network.state_dict().items()}
    network.load_state_dict(state)
    return {key: value.numpy() for key, value in state.items()}
