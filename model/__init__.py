"""BiSegMamba: 3D segmentation of medical scans. Exports load on first use, so torch does too."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from model.errors import Refused
    from model.results.result import Result
    from model.segmenter import Segmenter

__all__ = ["Refused", "Result", "Segmenter"]
__version__ = "0.4.0"

# Read by torch at its first allocation. Faulting large tensors in by 4 kB pages takes a CPU
# longer than computing them.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

_HOMES = {
    "Refused": "model.errors",
    "Result": "model.results.result",
    "Segmenter": "model.segmenter",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'model' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
