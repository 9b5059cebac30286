"""Runs a plain operation a few planes at a time, which is how a CPU fuses it.

A full-resolution map is many times the cache. Slab by slab, the norm before an operation and the
sums after it cost no trip to memory, and no map is allocated but the result.
"""

from collections.abc import Callable, Sequence
from math import ceil

import torch
import torch.nn.functional as F
from torch import Tensor

from model.kernels import backend
from model.kernels.buffer_pool import empty
from model.kernels.feature_map import FeatureMap, plane_sums

SLAB_VALUES = 2**21


def by_slabs(
    compute: Callable[..., Tensor],
    maps: Sequence[FeatureMap],
    widest: int,
    halo: int = 0,
    stride: int = 1,
    summed: bool = True,
) -> FeatureMap:
    """`compute` takes the maps' values and gives planes; `halo` and `stride` are along depth.

    It holds up to `widest` values for each input voxel. With a halo, it also takes the depth
    `padding` that is left for it to add. The result is `summed` for a norm that may follow.
    """
    first = maps[0].raw
    depth = first.shape[1]
    plane = first[:, 0, :, :, 0].numel() * widest
    step = stride * max(1, 4 * halo // stride, SLAB_VALUES // (stride * plane))
    if 2 * step > depth or torch.is_grad_enabled() or not first.is_cpu:
        padding = {"padding": halo} if halo else {}
        return FeatureMap(compute(*(_whole(x) for x in maps), **padding))
    out, sums, done = None, [], 0
    for start in range(0, depth, step):
        low, high = start - halo, min(start + step, depth) + halo
        slabs = [x._replace(raw=x.raw[:, max(low, 0) : high]).value() for x in maps]
        if low < 0 or high > depth:
            slabs = [F.pad(x, (0,) * 6 + (max(-low, 0), max(high - depth, 0))) for x in slabs]
        planes = compute(*slabs)
        if out is None:
            batch, count, *rest = planes.shape
            out = empty((batch, ceil(count * depth / step), *rest), planes.dtype)
        out[:, done : done + planes.shape[1]] = planes
        done += planes.shape[1]
        if summed:
            sums.append(plane_sums(planes))
    assert out is not None
    return FeatureMap(out, sums=torch.cat(sums, 1) if summed else None)


def _whole(x: FeatureMap) -> Tensor:
    if x.pending and backend.infers_on_triton(x.raw):
        from model.kernels.norm import norm_triton

        return norm_triton.materialise(x)
    return x.value()
