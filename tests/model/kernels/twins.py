"""Runs an operation in fp16, where Triton takes it, and in fp32, where its plain twin does."""

import torch

from model.kernels.norm.norm import materialise
from model.kernels.selfcheck import relative_error

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
FP16_ERROR = 2e-3


def noise(*shape, scale=1.0):
    """fp32 values that fp16 holds exactly."""
    return (torch.randn(shape, device=DEVICE) * scale).half().float()


def assert_close(got, want, tolerance=FP16_ERROR):
    assert got.shape == want.shape
    assert relative_error(got, want) < tolerance


@torch.no_grad()
def assert_twins_agree(operation, *maps):
    assert_close(materialise(operation(*(x.half() for x in maps))), materialise(operation(*maps)))


def assert_gradients_agree(operation, reference, maps, weights, dtype, tolerance=FP16_ERROR):
    """Both take the maps and then the weights; `operation` gets its maps in `dtype`."""
    ours = [x.detach().to(dtype).requires_grad_() for x in maps]
    ours += [x.detach().requires_grad_() for x in weights]
    theirs = [x.detach().requires_grad_() for x in (*maps, *weights)]
    got, want = materialise(operation(*ours)), materialise(reference(*theirs))
    assert_close(got, want, tolerance)
    seed = noise(*want.shape)
    got = torch.autograd.grad(got, ours, seed.to(got.dtype))
    for pair in zip(got, torch.autograd.grad(want, theirs, seed), strict=True):
        assert_close(*pair, tolerance)
