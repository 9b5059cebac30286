"""Reading a volume at points in patient space."""

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray
from scipy import ndimage

from model.scans.volume import Volume


def sample(volume: Volume, points_mm: NDArray[np.floating], order: int = 1) -> NDArray[np.float32]:
    """Values at LPS points [..., 3], NaN outside the volume. Order 0 is for labels."""
    index_zyx = apply_affine(np.linalg.inv(volume.affine), points_mm)[..., ::-1]
    values = ndimage.map_coordinates(
        volume.voxels, np.moveaxis(index_zyx, -1, 0), np.float32, order, mode="nearest"
    )
    values[((index_zyx < -0.5) | (index_zyx > np.array(volume.voxels.shape) - 0.5)).any(-1)] = (
        np.nan
    )
    return values
