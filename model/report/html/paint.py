"""Planes of values and labels to PNG pictures that a page can hold."""

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import binary_erosion

from model.scans.colours import label_colour

Window = tuple[float, float]

ANGIOGRAM_WINDOW_HU: Window = (-150, 750)


def window_for(values: NDArray[Any]) -> Window:
    low, high = np.nanpercentile(values, (1, 99.5))
    return float(low), float(high if high > low else low + 1)


def paint(
    values: NDArray[Any], labels: NDArray[Any], window: Window, size: tuple[int, int], tint: float
) -> str:
    """A data URL of `size` (width, height). Labels are outlined, and filled by `tint` (0 to 1)."""
    grey = np.interp(np.nan_to_num(values, nan=window[0]), window, (0, 255)).astype(np.uint8)
    pixels = np.array(Image.fromarray(grey).resize(size, Image.Resampling.BILINEAR).convert("RGB"))
    labels = np.array(
        Image.fromarray(labels.astype(np.int32)).resize(size, Image.Resampling.NEAREST)
    )
    for value in np.unique(labels[labels > 0]).tolist():
        region, colour = labels == value, np.array(label_colour(value))
        pixels[region] = (1 - tint) * pixels[region] + tint * colour
        pixels[region & ~binary_erosion(region, border_value=1)] = colour
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
