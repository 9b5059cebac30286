"""The architecture. Exports load on first use, so that `config` needs no torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from model.network.authors import from_authors_state
    from model.network.bisegmamba import BiSegMamba

__all__ = ["BiSegMamba", "from_authors_state"]

_HOMES = {"BiSegMamba": "bisegmamba", "from_authors_state": "authors"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
