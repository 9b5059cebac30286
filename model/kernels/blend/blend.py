"""Adding one window's prediction into the volume."""

from torch import Tensor

from model.kernels import backend
from model.kernels.feature_map import Triple


def blend(logits: Tensor, weight: Tensor, volume: Tensor, corner: Triple, softmax: bool) -> None:
    """Adds weight [D, H, W] times logits [D, H, W, K], or their softmax, to volume [Z, Y, X, K].

    The weight and the volume are fp32; the volume may be any strided view.
    """
    (z, y, x), (depth, height, width) = corner, weight.shape
    window = volume[z : z + depth, y : y + height, x : x + width]
    if backend.on_triton(logits) and window.shape == logits.shape:
        from model.kernels.blend import blend_triton

        return blend_triton.blend(logits.contiguous(), weight.contiguous(), window, softmax)
    # A last axis shorter than a vector register is several times slower than a leading one.
    axis = 0 if logits.shape[-1] < 16 else 3
    value = logits.movedim(-1, axis).float()
    value = value.softmax(axis) if softmax else value
    window.movedim(-1, axis).addcmul_(value, weight.unsqueeze(axis))
