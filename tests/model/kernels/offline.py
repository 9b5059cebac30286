"""Compiles the network's kernels for a GPU that is not there.

    python -m tests.model.kernels.offline ARCHITECTURE PRESET:SIZE[:train]...

A launch on meta tensors compiles and has its grid and shared memory checked, but does not run.
"""

import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from model.kernels import backend
from model.kernels.blend.blend import blend
from model.network import BiSegMamba
from model.network.config import WINDOWS, preset_config

SHARED_KB = {80: 163, 86: 99, 89: 99, 90: 227}


def compile_only(architecture):
    compiled, run, limit = {}, triton.JITFunction.run, SHARED_KB[architecture] * 1024

    def launch(self, *args, grid, warmup, **options):
        assert min(grid) > 0, grid
        assert max(grid[1:], default=1) <= 65535, grid
        kernel = run(self, *args, grid=grid, warmup=True, **options)
        assert kernel.metadata.shared <= limit, (kernel.name, kernel.metadata.shared)
        compiled[kernel.hash] = kernel

    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
    )
    triton.runtime.driver.set_active(driver)
    triton.JITFunction.run = launch
    backend.shared_memory = lambda device: limit
    return compiled


def drive(preset, size, train=False):
    config = preset_config(preset, size)
    network = BiSegMamba(config)
    windows = torch.empty(4, config.in_channels, *WINDOWS[preset], dtype=torch.float16)
    if train:
        return network(windows).sum().backward()
    with torch.no_grad():
        logits = network(windows)[0].movedim(0, -1)
        volume = torch.empty(600, 512, 512, config.classes)
        blend(logits, torch.empty(WINDOWS[preset]), volume, (1, 2, 3), softmax=True)


if __name__ == "__main__":
    kernels = compile_only(int(sys.argv[1]))
    with torch.device("meta"):
        for case in sys.argv[2:]:
            drive(*case.split(":"))
    for name in sorted({kernel.name for kernel in kernels.values()}):
        shared = [kernel.metadata.shared for kernel in kernels.values() if kernel.name == name]
        print(name, len(shared), "variants, shared memory up to", max(shared))
