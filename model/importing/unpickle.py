"""Reads a pickle of plain data and NumPy numbers without running anything it names.

NumPy's own constructors are not exposed either, as they can be talked into treating bytes as
pointers. Stand-ins turn its scalars into Python numbers and its arrays into flat lists.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from model.errors import Refused

MAX_MEGABYTES = 64


def read_pickle(path: Path) -> Any:
    if not path.is_file():
        raise Refused(f"There is no file {path}.")
    if path.stat().st_size > MAX_MEGABYTES * 2**20:
        raise Refused(f"{path.name} is over {MAX_MEGABYTES} MB, too large to be a plans file.")
    with path.open("rb") as file:
        try:
            return _Unpickler(file).load()
        except _Forbidden as name:
            raise Refused(f"{path.name} holds {name}, which is not plain data.") from None
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise Refused(f"{path.name} is damaged or is not a pickle.") from error


class _Forbidden(Exception):
    pass


class _Dtype:
    def __init__(self, name: str, *_: object) -> None:
        self._dtype = np.dtype(name)
        if self._dtype.kind not in "biufSU":
            raise _Forbidden(f"an array of type {self._dtype.name}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._dtype = self._dtype.newbyteorder(state[1])

    def read(self, data: bytes) -> list[Any]:
        return np.frombuffer(data, self._dtype).tolist()


class _Array(list[Any]):
    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _version, _shape, dtype, _fortran, data = state
        self[:] = dtype.read(data)


_ALLOWED: dict[str, Any] = {
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": lambda text, _encoding: text.encode("latin-1"),  # bytes, in protocol 2
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy._core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy._core.multiarray.scalar": lambda dtype, data: dtype.read(data)[0],
    "numpy._core.numeric._frombuffer": lambda data, dtype, *_: dtype.read(data),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{module}.{name}".replace("numpy.core.", "numpy._core.")  # NumPy 1's spelling
        if full_name not in _ALLOWED:
            raise _Forbidden(ascii(full_name[:80]))
        return _ALLOWED[full_name]
