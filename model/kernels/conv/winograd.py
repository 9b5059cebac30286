"""A 3x3x3 convolution with half the multiplications: Winograd's F(4, 3) along depth, in fp32.

Six mixtures of six planes each take a 2D convolution, and their results mix into four planes.
The matrices are those of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks".
"""

import torch
from torch import Tensor

from model.kernels.feature_map import channels_first, channels_last
from model.kernels.packed_weights import dense, packed

_MIX_PLANES = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_MIX_TAPS = (
    torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_MIX_RESULTS = torch.tensor(
    [[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def accepts(slab: Tensor, weight: Tensor) -> bool:
    """On narrower maps the mixing costs more than it saves."""
    return slab.shape[:2] == (1, 6) and weight.shape[2:] == (3, 3, 3) and weight.shape[1] >= 48


def convolve(slab: Tensor, weight: Tensor) -> Tensor:
    """Six planes to the four inner ones, zero-padded in plane."""
    mixtures = (_MIX_PLANES @ slab.reshape(6, -1)).view(6, 1, 1, *slab.shape[2:])
    results = [
        channels_last(
            torch.mkldnn_convolution(
                channels_first(plane), taps, None, (0, 1, 1), (1, 1, 1), (1, 1, 1), 1
            )
        )
        for plane, taps in zip(mixtures, packed(_mixed_taps, weight).chunk(6), strict=True)
    ]
    return (_MIX_RESULTS @ torch.cat(results).flatten(1)).view(1, 4, *results[0].shape[2:])


def _mixed_taps(weight: Tensor) -> Tensor:
    """Six weights of depth one, one after another."""
    mixed = torch.einsum("mz,oizyx->moiyx", _MIX_TAPS, weight)
    return dense(mixed.flatten(0, 1)[:, :, None], weight.dtype)
