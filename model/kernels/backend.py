"""Which fast paths may run. Every operation asks here, and otherwise takes its plain twin."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Literal

import torch
from torch import Tensor

from model.kernels import ScanBackend

log = logging.getLogger(__name__)

FastPath = Literal["triton", "mamba_ssm"]

FAST_PATHS: frozenset[FastPath] = frozenset({"triton", "mamba_ssm"})
_allowed: ContextVar[frozenset[FastPath]] = ContextVar("allowed", default=FAST_PATHS)
_scan_backend: ScanBackend = "auto"


@contextmanager
def allowing(paths: frozenset[FastPath]) -> Iterator[None]:
    token = _allowed.set(paths)
    try:
        yield
    finally:
        _allowed.reset(token)


@cache
def shared_memory(device: torch.device) -> int:
    """The bytes of shared memory a Triton program may use there; 0 where Triton cannot run."""
    if device.type != "cuda":
        return 0
    try:
        # This builds Triton's launcher, so it fails without a C compiler too.
        driver = import_module("triton").runtime.driver.active
        return driver.utils.get_device_properties(device.index)["max_shared_mem"]
    except Exception as error:
        log.warning("Triton cannot run (%s); using plain torch, which is slower", error)
        return 0


def on_triton(x: Tensor) -> bool:
    """Whether kernels that have a backward pass may take x."""
    return x.dtype == torch.float16 and "triton" in _allowed.get() and shared_memory(x.device) > 0


def infers_on_triton(x: Tensor) -> bool:
    """Whether forward-only kernels may take x."""
    return not torch.is_grad_enabled() and on_triton(x)


def use_scan_backend(backend: ScanBackend) -> None:
    """With "auto", training takes mamba-ssm if it is installed, and inference our own scan."""
    global _scan_backend
    _scan_backend = backend
    if backend == "mamba_ssm" and not mamba_ssm_available():
        log.warning("mamba-ssm was asked for but does not load; using the built-in scan")


def scan_backend() -> ScanBackend:
    return _scan_backend


@cache
def mamba_ssm_available() -> bool:
    try:
        import_module("causal_conv1d")
        import_module("mamba_ssm.ops.selective_scan_interface")
    except Exception as error:  # a build for another torch fails in many ways
        log.info("mamba-ssm is not available: %s", error)
        return False
    return True


def on_mamba_ssm(x: Tensor) -> bool:
    wanted = torch.is_grad_enabled() if _scan_backend == "auto" else _scan_backend == "mamba_ssm"
    return wanted and x.is_cuda and "mamba_ssm" in _allowed.get() and mamba_ssm_available()
