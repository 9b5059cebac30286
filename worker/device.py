"""The worker's device, and the models kept warm on it."""

import gc
from collections import OrderedDict
from collections.abc import Callable

import structlog
import torch

from model.folder import ModelFolder
from model.inference.predict import OutOfMemory
from model.loading import choose_device
from model.segmenter import Segmenter
from worker.catalogue import version_of

MODELS_KEPT = 3

log = structlog.get_logger(__name__)


class Device:
    """Loading and unloading need the device to themselves; the caller sees to that."""

    def __init__(self, name: str) -> None:
        self._device = choose_device(name)
        self.is_gpu = self._device.type == "cuda"
        self._models: OrderedDict[object, Segmenter] = OrderedDict()

    def describe(self) -> str:
        if self.is_gpu:
            return f"{self._device} ({torch.cuda.get_device_name(self._device)})"
        return "cpu"

    def segmenter(
        self, folder: ModelFolder, before_loading: Callable[[], None] = lambda: None
    ) -> Segmenter:
        version = version_of(folder)
        if version not in self._models:
            before_loading()
            self._unload_all_but(MODELS_KEPT - 1)
            segmenter = Segmenter(folder, self._device)
            segmenter.warm_up()
            self._models[version] = segmenter
            log.info("model loaded", model=folder.name, device=self.describe())
        self._models.move_to_end(version)
        return self._models[version]

    def unload_all(self) -> None:
        self._unload_all_but(0)

    def is_broken_by(self, error: BaseException) -> bool:
        """After an illegal access, every later CUDA call in this process fails too."""
        if isinstance(error, torch.AcceleratorError):
            return True
        try:
            if self.is_gpu:
                torch.cuda.default_stream(self._device).synchronize()
        except RuntimeError:
            return True
        return False

    def _unload_all_but(self, newest: int) -> None:
        if len(self._models) > newest:
            for version in list(self._models)[: len(self._models) - newest]:
                del self._models[version]
            gc.collect()
            torch.cuda.empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    # On the CPU, torch's allocator raises a plain RuntimeError.
    kinds = (OutOfMemory, MemoryError, torch.OutOfMemoryError)
    return isinstance(error, kinds) or "DefaultCPUAllocator" in str(error)
