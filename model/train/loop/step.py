"""One optimisation step that never waits for the device, so a CUDA graph can replay it."""

import logging
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from model.kernels.backend import allowing
from model.network import BiSegMamba
from model.train.loop.loss import total_loss
from model.train.loop.optimisers import make_optimisers
from model.train.loop.precision import training_mode
from model.train.run import Objective, Optimisation

MAX_GRADIENT_NORM = 12
FIRST_LOSS_SCALE = 2.0**14
LOSS_SCALE_GROWTH = 2 ** (1 / 2000)  # doubles over 2000 good steps
STEPS_BEFORE_CAPTURE = 3  # these compile the kernels and create the optimisers' state

log = logging.getLogger(__name__)


class Step:
    """`step(images, classes, rate)` returns the loss, in a tensor valid until the next call.

    A step whose gradient is not finite changes nothing but the loss scale.
    """

    def __init__(
        self, network: BiSegMamba, optimisation: Optimisation, objective: Objective
    ) -> None:
        self.network, self.objective = network, objective
        parameters = list(network.parameters())
        device = parameters[0].device
        self.mode = training_mode(network, optimisation.precision)
        self.optimisers = make_optimisers(optimisation.optimiser, network, self.mode.dtype)
        self.scaled = self.mode.dtype == torch.float16
        self.loss_scale = torch.tensor(FIRST_LOSS_SCALE if self.scaled else 1.0, device=device)
        self.rate = torch.zeros((), device=device)

        # Every gradient is a view of one tensor: one call sums, measures or clips them all.
        sizes = [parameter.numel() for parameter in parameters]
        self.gradient = torch.zeros(sum(sizes), device=device)
        for parameter, part in zip(parameters, self.gradient.split(sizes), strict=True):
            parameter.grad = part.as_strided(parameter.shape, parameter.stride())

        self.steps_taken = 0
        self.may_capture = device.type == "cuda" and not dist.is_initialized()
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, images: Tensor, classes: Tensor, rate: float) -> Tensor:
        self.rate.fill_(rate)
        if self.may_capture and self.steps_taken == STEPS_BEFORE_CAPTURE:
            self._capture(images, classes)
        self.steps_taken += 1
        if self.graph is None:
            return self._run(images, classes)
        self.images.copy_(images)
        self.classes.copy_(classes)
        self.graph.replay()
        return self.loss

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict()["state"] for optimiser, _ in self.optimisers],
            "loss_scale": self.loss_scale,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        for (optimiser, _), saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": saved})
        if self.scaled:
            self.loss_scale.copy_(state["loss_scale"])

    def _run(self, images: Tensor, classes: Tensor) -> Tensor:
        images = images.to(self.mode.dtype)
        self.gradient.zero_()
        with allowing(self.mode.paths):
            if self.objective.deep_supervision:
                outputs = self.network(images, deep_supervision=True)
            else:
                outputs = [self.network(images)]
            loss = total_loss(outputs, classes, self.objective)
            (loss * self.loss_scale).backward()
        self.gradient.div_(self.loss_scale)
        loss = loss.detach()
        if dist.is_initialized():
            for shared in (self.gradient, loss):
                dist.all_reduce(shared.div_(dist.get_world_size()))
        self._update(loss)
        return loss

    def _update(self, loss: Tensor) -> None:
        norm = self.gradient.norm()
        finite = norm.isfinite()
        self.gradient.mul_((MAX_GRADIENT_NORM / (norm + 1e-6)).clamp(max=1)).nan_to_num_(0, 0, 0)
        for optimiser, share in self.optimisers:
            optimiser.param_groups[0]["lr"].copy_(self.rate * share)
            optimiser.found_inf = (~finite).float()  # type: ignore[attr-defined]
            optimiser.step()
        if self.scaled:  # a loss that is itself not finite says nothing about the scale
            factor = torch.where(finite, LOSS_SCALE_GROWTH, 0.5)
            self.loss_scale.mul_(torch.where(loss.isfinite(), factor, 1.0))

    def _capture(self, images: Tensor, classes: Tensor) -> None:
        self.images, self.classes = images.clone(), classes.clone()
        graph = torch.cuda.CUDAGraph()
        try:
            # Only this thread is checked, since others are pinning the next patches.
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                self.loss = self._run(self.images, self.classes)
        except RuntimeError as error:
            log.warning("Training without a CUDA graph, which could not be captured: %s", error)
        else:
            self.graph = graph
