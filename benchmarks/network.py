"""One window through the paper-size network, beside the same weights on stock layers."""

from collections.abc import Callable, Iterator
from unittest import mock

import torch
from torch import Tensor

from benchmarks.stock import stock_network
from benchmarks.table import Row, timed
from model.inference.engine import Engine
from model.kernels import backend
from model.network import BiSegMamba
from model.network.config import PRESETS, WINDOWS, Preset

RTX_4090_SHARED_BYTES = 99 * 1024


def rows() -> Iterator[Row]:
    if not torch.cuda.is_available():
        yield _cpu_row()
        return
    for preset in PRESETS:
        yield from _gpu_rows(preset)


def _cpu_row() -> Row:
    network, window = BiSegMamba(PRESETS["carotid"]).eval(), torch.randn(1, 1, *WINDOWS["carotid"])
    ours = _ms_per_window(Engine(network, WINDOWS["carotid"], "cpu"), window, 3)
    stock = _ms_per_window(stock_network(network), window, 3)
    work = f"carotid window, fp32, {torch.get_num_threads()} CPU threads"
    return Row(work, ours / 1000, stock / 1000, "stock layers, eager")


def _gpu_rows(preset: Preset) -> Iterator[Row]:
    network = BiSegMamba(PRESETS[preset]).eval().cuda()
    engine = Engine(network, WINDOWS[preset], "cuda")
    windows = torch.randn(engine.batch, network.config.in_channels, *WINDOWS[preset], device="cuda")
    ours, work, stock = _ms_per_window(engine, windows), f"{preset} window", stock_network(network)
    with torch.autocast("cuda"), torch.backends.cudnn.flags(enabled=True, benchmark=True):
        eager = _ms_per_window(stock, windows[:1])
        yield Row(work, ours, eager, "stock layers, eager, batch 1", "ms", engine.describe())
        if preset != "carotid":
            return
        compiled = _ms_per_window(torch.compile(stock), windows)
    yield Row(work, ours, compiled, "stock layers, torch.compile", "ms")
    with mock.patch.object(backend, "shared_memory", return_value=RTX_4090_SHARED_BYTES):
        narrow = _ms_per_window(Engine(network, WINDOWS[preset], "cuda"), windows)
    yield Row(f"{work}, 99 KB of shared memory", narrow, compiled, "torch.compile", "ms")
    with mock.patch.object(backend, "shared_memory", return_value=0):
        plain = _ms_per_window(Engine(network, WINDOWS[preset], "cuda"), windows)
    yield Row(f"{work}, without Triton", plain, eager, "stock layers, eager", "ms")


@torch.inference_mode()
def _ms_per_window(run: Callable[[Tensor], Tensor], windows: Tensor, repeats: int = 20) -> float:
    def once() -> None:
        run(windows)
        if windows.is_cuda:
            torch.cuda.synchronize()

    once()
    return 1000 * timed(once, repeats) / len(windows)
