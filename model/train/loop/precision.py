"""Which number format and which kernels a device trains with."""

import copy

import torch
from torch import Tensor

from model.kernels.selfcheck import PLAIN, Mode, fastest_verified_mode
from model.network import BiSegMamba
from model.train.run import Precision

PROBE_LOSS_SCALE = 256


def training_mode(network: BiSegMamba, precision: Precision) -> Mode:
    """A CPU without bfloat16 instructions is faster in float32."""
    device = next(network.parameters()).device
    if precision == "float32":
        return PLAIN
    if device.type == "cuda":
        return checked_mode(network, device)
    return Mode(torch.bfloat16) if torch.cpu.get_capabilities().get("avx512_bf16") else PLAIN


def checked_mode(network: BiSegMamba, device: torch.device) -> Mode:
    """The fastest mode whose logits, and the size of whose gradient, agree with plain float32."""
    probe, config = copy.deepcopy(network), network.config
    for name, parameter in probe.named_parameters():
        if name.endswith("gamma"):  # it starts near zero, which would hide a block's mistakes
            parameter.data.fill_(0.25)
    shape = (1, config.in_channels, *(3 * side for side in config.divisor))
    image = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(device)

    def run(dtype: torch.dtype) -> Tensor:
        probe.zero_grad()
        logits = probe(image.to(dtype)).float()
        (logits.square().mean() * PROBE_LOSS_SCALE).backward()
        gradients = [p.grad for p in probe.parameters() if p.grad is not None]
        return logits.detach() * torch.nn.utils.get_total_norm(gradients)

    return fastest_verified_mode(run)
