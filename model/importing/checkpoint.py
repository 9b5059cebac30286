"""The weights in a `torch.save` file, read with torch's restricted loader and no other."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from model.errors import Refused

_SCALAR = np.float64().__reduce__()[0]
# nnU-Net keeps its loss history in the checkpoint as NumPy scalars.
_NUMPY_SCALARS: list[Any] = [
    _SCALAR,
    (_SCALAR, "numpy.core.multiarray.scalar"),  # as NumPy 1 writes it
    np.dtype,
    np.dtypes.Float32DType,
    np.dtypes.Float64DType,
    np.dtypes.Int64DType,
]


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """From an nnU-Net checkpoint or a bare state dict, with or without a `module` wrapper."""
    if not path.is_file():
        raise Refused(f"There is no checkpoint file {path}.")
    state = _load(path)
    for wrapper in ("state_dict", "module"):
        if isinstance(state, dict):
            state = state.get(wrapper, state)
    if not (
        isinstance(state, dict)
        and state
        and all(isinstance(key, str) and torch.is_tensor(value) for key, value in state.items())
    ):
        raise Refused(f"{path.name} holds neither a `state_dict` entry nor bare weights.")
    for key, value in state.items():
        if not value.isfinite().all():
            raise Refused(f"The weights in {path.name} are not finite, in {key!r}.")
    return state


def _load(path: Path) -> Any:
    with torch.serialization.safe_globals(_NUMPY_SCALARS):
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:  # a damaged file can raise nearly anything
            if isinstance(error, pickle.UnpicklingError) and (names := _forbidden_names(path)):
                raise Refused(
                    f"{path.name} holds {', '.join(map(ascii, names))}, which is not plain data"
                    " and could run code, so it was not loaded."
                ) from error
            raise Refused(f"{path.name} is damaged or is not a PyTorch checkpoint.") from error


def _forbidden_names(path: Path) -> list[str]:
    try:
        return sorted(torch.serialization.get_unsafe_globals_in_checkpoint(path))
    except (ValueError, pickle.UnpicklingError):
        return []
