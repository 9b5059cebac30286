"""Runs a network on batches of windows, as fast as the device allows."""

import copy
import logging
from collections import defaultdict
from dataclasses import dataclass
from math import prod

import torch
from torch import Tensor

from model.errors import Refused
from model.kernels.backend import allowing, shared_memory
from model.kernels.buffer_pool import BufferPool, pooling
from model.kernels.feature_map import channels_last
from model.kernels.selfcheck import PLAIN, Mode, fastest_verified_mode
from model.network.bisegmamba import BiSegMamba
from model.network.config import Triple

log = logging.getLogger(__name__)

# Voxels in a batch. A GPU gains little past four 128-cubed windows; a CPU only on small ones.
_BATCH_VOXELS = {"cuda": 4 * 128**3, "cpu": 64**3}
_MAX_BATCH = 8
_BYTES_PER_FEATURE = 12  # a pass's peak in fp16, for each value of one full-resolution map


@dataclass(frozen=True)
class _Graph:
    graph: torch.cuda.CUDAGraph
    windows: Tensor
    logits: Tensor


class Engine:
    """Works on its own copy of the weights, since a CUDA graph holds their addresses."""

    def __init__(self, network: BiSegMamba, window: Triple, device: torch.device | str) -> None:
        self.device = torch.empty(0, device=device).device  # with its index
        with torch.inference_mode(False):
            self._network = copy.deepcopy(network).requires_grad_(False).to(self.device).eval()
        self._shape = (network.config.in_channels, *window)
        self._mode: Mode | None = None if self.device.type == "cuda" else PLAIN
        self._graph: _Graph | None = None
        self._pool: BufferPool = defaultdict(list)
        batch = _BATCH_VOXELS.get(self.device.type, 0) // prod(window)
        if self.device.type == "cuda":  # half of the card is left for the scan
            torch.cuda.empty_cache()  # or what torch merely keeps would count as taken
            need = _BYTES_PER_FEATURE * network.config.widths[0] * prod(window)
            batch = min(batch, torch.cuda.mem_get_info(self.device)[0] // 2 // need)
        self.batch = max(1, min(batch, _MAX_BATCH))

    def warm_up(self) -> None:
        """On CUDA, checks the fast paths, compiles them and captures the graph."""
        if self.device.type == "cuda":
            self(torch.randn(1, *self._shape, device=self.device))

    def describe(self) -> str:
        mode = self._mode or PLAIN
        kernels = "Triton" if "triton" in mode.paths and shared_memory(self.device) else "torch"
        precision = "fp16" if mode.dtype == torch.float16 else "fp32"
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "CPU"
        return f"{name}, {precision}, {kernels} kernels, batch {self.batch}"

    def shrink(self) -> bool:
        """Halves the batch, after running out of memory. False if it was already one."""
        shrank, self.batch, self._graph = self.batch > 1, max(1, self.batch // 2), None
        torch.cuda.empty_cache()
        return shrank

    @torch.inference_mode()
    def __call__(self, windows: Tensor) -> Tensor:
        """fp32 [n <= batch, C, D, H, W] to finite [n, D, H, W, classes], until the next call."""
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):
                logits = self._replay(windows)
        else:
            logits = self._forward(windows, self._mode or PLAIN)
        if self._mode and "triton" not in self._mode.paths:
            logits = logits.float()  # which keeps blending off Triton too
        return self._retry_in_fp32(windows, logits)

    def _forward(self, windows: Tensor, mode: Mode) -> Tensor:
        with allowing(mode.paths), pooling(self._pool):
            return channels_last(self._network(windows.to(mode.dtype)))

    def _replay(self, windows: Tensor) -> Tensor:
        self._graph = self._graph or self._capture()
        self._graph.windows[: len(windows)] = windows
        self._graph.graph.replay()
        return self._graph.logits[: len(windows)]

    def _capture(self) -> _Graph:
        noise = torch.Generator(self.device).manual_seed(0)
        windows = torch.randn(self.batch, *self._shape, generator=noise, device=self.device)
        if self._mode is None:
            self._mode = fastest_verified_mode(lambda dtype: self._network(windows[:1].to(dtype)))
            log.info("Inference runs on %s", self.describe())
        windows = windows.to(self._mode.dtype)
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            self._forward(windows, self._mode)  # compiles and tunes, which a capture cannot
            # Torch's own capture stream stays on whichever GPU captured first.
            graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(self.device)
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                logits = self._forward(windows, self._mode)
        return _Graph(graph, windows, logits)

    def _retry_in_fp32(self, windows: Tensor, logits: Tensor) -> Tensor:
        """fp16 can overflow; such a window is redone in fp32."""
        for index in _not_finite(logits):
            logits = logits.float()
            logits[index] = self._forward(windows[index, None], PLAIN)[0]
            if _not_finite(logits[index, None]):
                raise Refused("The model's output is not finite; its weights may be damaged.")
        return logits


def _not_finite(logits: Tensor) -> list[int]:
    finite = logits.flatten(1).sum(1, dtype=torch.float32).isfinite().tolist()
    return [index for index, sound in enumerate(finite) if not sound]
