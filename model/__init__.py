"""BiSegMamba: 3D segmentation of medical scans. Exports load on first use, so torch does too."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from model.errors import Refused
    from model.result import Result
    from model.segmenter import Segmenter

__all__ = ["Refused", "Result", "Segmenter"]

_HOMES = {"Refused": "model.errors", "Result": "model.result", "Segmenter": "model.segmenter"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'model' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
