"""Parameters as a kernel wants them: packed once, and again whenever they change."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

_kept = WeakIdKeyDictionary()  # first parameter -> {(layout, options): (stamp, tensor)}


def packed(layout: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """`layout(*arguments)`. The first argument is a parameter; so may others be."""
    parameters = [argument for argument in arguments if isinstance(argument, Tensor)]
    if torch.is_grad_enabled() or any(parameter.is_inference() for parameter in parameters):
        return layout(*arguments)
    options: list[Hashable] = [a for a in arguments if not isinstance(a, Tensor)]
    stamp = [(parameter.data_ptr(), parameter._version) for parameter in parameters]
    kept, key = _kept.setdefault(parameters[0], {}), (layout, *options)
    if key not in kept or kept[key][0] != stamp:
        with torch.inference_mode(False), torch.no_grad():
            # Detached, or a view would keep its own key alive.
            kept[key] = stamp, layout(*arguments).detach()
    return kept[key][1]


def forget(parameter: Tensor) -> None:
    """For changes that torch does not count, such as those of a replayed CUDA graph."""
    _kept.pop(parameter, None)


def cast(parameter: Tensor, like: Tensor) -> Tensor:
    return packed(Tensor.to, parameter, like.dtype)


def taps(weight: Tensor, dtype: torch.dtype) -> Tensor:
    """[out, in, kz, ky, kx] as [kz, ky, kx, in, out], without `in` where that is 1."""
    return weight.to(dtype).permute(2, 3, 4, 1, 0).squeeze(3).contiguous()


def dense(weight: Tensor, dtype: torch.dtype) -> Tensor:
    return weight.to(dtype, memory_format=torch.channels_last_3d)
