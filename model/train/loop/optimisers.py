"""Optimisers whose rate is a device tensor, and which skip a step on the device.

A CUDA graph freezes Python numbers and branches. So a step is skipped by setting the tensor
`optimiser.found_inf`, which is how torch's own gradient scaler tells a fused optimiser.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.optim import SGD, AdamW, Optimizer

from model.train.run import OptimiserName

MUON_ADAMW_RATE = 0.3  # of Muon's, for the parameters that Muon does not take


def make_optimisers(
    name: OptimiserName, network: nn.Module, low_precision: torch.dtype
) -> list[tuple[Optimizer, float]]:
    """Optimisers that together cover the network, each with its share of the run's rate."""
    parameters = list(network.parameters())
    device = parameters[0].device

    def rate() -> Tensor:
        return torch.zeros((), device=device)

    def adamw(group: list[nn.Parameter]) -> AdamW:
        on_gpu = device.type == "cuda"
        return AdamW(group, rate(), (0.9, 0.99), weight_decay=1e-5, fused=True, capturable=on_gpu)

    if name == "adamw":
        return [(adamw(parameters), 1)]
    if name == "sgd":
        sgd = SGD(parameters, rate(), momentum=0.99, weight_decay=3e-5, nesterov=True, fused=True)
        for parameter in parameters:  # torch leaves these uninitialised if step one is skipped
            sgd.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        return [(sgd, 1)]
    layers = (nn.Conv3d, nn.ConvTranspose3d, nn.Linear)
    weights = {module.weight for module in network.modules() if isinstance(module, layers)}
    matrices = [p for p in parameters if p in weights and min(p.shape[:2]) >= 16]
    others = [p for p in parameters if p not in set(matrices)]
    return [(Muon(matrices, rate(), low_precision), 1), (adamw(others), MUON_ADAMW_RATE)]


class Muon(Optimizer):
    """Nesterov momentum, orthogonalised for each weight matrix (Jordan et al., 2024).

    torch.optim.Muon takes no convolution kernels, and reads its rate on the host.
    """

    MOMENTUM = 0.9
    WEIGHT_DECAY = 0.05
    found_inf: Tensor

    def __init__(self, matrices: list[nn.Parameter], rate: Tensor, dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": rate})
        self.dtype = dtype
        for matrix in matrices:
            self.state[matrix]["momentum"] = torch.zeros_like(matrix)

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        taken = 1 - self.found_inf
        rate, blend = group["lr"] * taken, (1 - self.MOMENTUM) * taken
        decay = 1 - rate * self.WEIGHT_DECAY
        for matrix in group["params"]:
            momentum = self.state[matrix]["momentum"].lerp_(matrix.grad, blend)
            ahead = matrix.grad.lerp(momentum, self.MOMENTUM).flatten(1)
            update = orthogonalise(ahead, self.dtype).reshape(matrix.shape)
            tall = max(1, ahead.shape[0] / ahead.shape[1]) ** 0.5
            matrix.mul_(decay).addcmul_(update.float(), rate, value=-tall)


def orthogonalise(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """Takes every singular value to about 1, by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T, dtype).T
    x = (matrix / matrix.norm().clamp(min=1e-20)).to(dtype)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
