"""Places a mask on its scan by position in the patient, unless its header has lost that."""

import itertools

import numpy as np
from numpy.typing import NDArray

from model.errors import Refused
from model.scans.masks.contrast import contrast
from model.scans.orientation import reorientation_for
from model.scans.regrid import nearest_onto, on_lattice, same_grid
from model.scans.volume import Volume

# A brush may stray past the edge of a scan; more than this is a mask for some other scan.
_MAX_FRACTION_OUTSIDE = 0.05
_SEARCHED_VOXELS = 2**21
_CLEAR_GAIN = 0.4  # in a label's contrast with its surroundings


def place(labels: Volume, onto: Volume) -> Volume:
    if reoriented := same_grid(labels, onto):
        _check_reorientation(labels, reoriented, onto)
        return Volume(np.ascontiguousarray(reoriented.voxels), onto.affine)
    if labels.voxels.any():
        lost = _how_geometry_is_lost(labels, onto)
        check_inside(*_count_outside(labels, onto), cause=lost)
        if lost:
            raise Refused(f"The mask cannot be placed on its scan: {lost}.")
    return nearest_onto(labels, onto)


def check_axes(labels: Volume, scan: Volume) -> None:
    """Where two of a scan's sides are equal, only its image shows that a mask was transposed."""
    step = max(1, round((labels.voxels.size / _SEARCHED_VOXELS) ** (1 / 3)))
    shape = labels.voxels.shape
    orders = [
        order for order in ((2, 1, 0), (0, 2, 1)) if np.array_equal(np.take(shape, order), shape)
    ]
    if not orders or not (sampled := labels.voxels[::step, ::step, ::step] != 0).any():
        return
    found = step * np.array(np.unravel_index(np.flatnonzero(sampled), sampled.shape))

    def fit(order: tuple[int, ...]) -> float:
        voxels = np.ravel_multi_index(tuple(found[list(order)]), shape)
        return abs(
            contrast(scan, labels.voxels.transpose(order), np.asarray(voxels), unlabelled=True)
        )

    if (own := fit((0, 1, 2))) < _CLEAR_GAIN and any(
        fit(order) > own + 1.5 * _CLEAR_GAIN for order in orders
    ):
        raise Refused(
            "The mask fits its scan only with its axes in another order, so transpose its array."
        )


def check_inside(outside: int, total: int, cause: str | None = None) -> None:
    if outside > _MAX_FRACTION_OUTSIDE * total:
        raise Refused(
            f"The mask does not overlap its scan: {outside / total:.0%} of what is labelled "
            f"lies outside it{f', and {cause}' if cause else ''}."
        )


def differ_as_lps_and_ras(first: Volume, second: Volume) -> bool:
    """As after a script has copied a header between ITK and nibabel without converting it."""
    return np.allclose(first.affine * [[-1], [-1], [1], [1]], second.affine, atol=0.01)


def _check_reorientation(labels: Volume, placed: Volume, onto: Volume) -> None:
    """Two wrong headers also cover the scan's voxels, so the image must tell.

    A bare array saved at the origin covers a scan that has another corner there. Its header is
    believed only if the labels fit clearly better for it. A header with LPS taken for RAS covers a
    centred scan. It is believed unless they fit clearly worse, since a right one looks the same.
    """
    if labels.voxels.shape != onto.voxels.shape or placed.voxels.strides == labels.voxels.strides:
        return
    axes = labels.affine[:3, :3]
    at_origin = not labels.affine[:3, 3].any() and np.count_nonzero(axes) == 3
    is_default = at_origin and axes[2, 2] > 0 and axes[0, 0] * axes[1, 1] > 0
    if not (is_default or differ_as_lps_and_ras(labels, onto)):
        return
    if np.array_equal(placed.voxels, labels.voxels):
        return
    gains = _gains(labels, placed, onto)
    if is_default and not _is_clear(gains):
        raise Refused(
            "The mask has the default origin and direction, which mirror it against its scan,"
            " so its own have probably been lost; save it with the scan's header."
        )
    if _is_clear(-gains):
        raise Refused(
            "The mask fits its scan only if its header is ignored, whose direction has LPS and RAS"
            " mixed up; save it with the scan's header."
        )


def _gains(stored: Volume, placed: Volume, scan: Volume) -> NDArray[np.float64]:
    """How much better each label fits the scan where its header puts it."""

    def fits(mask: Volume) -> NDArray[np.float64]:
        voxels = np.flatnonzero(mask.voxels)
        values = mask.voxels[np.unravel_index(voxels, mask.voxels.shape)]
        each = (voxels[values == value] for value in np.unique(values))
        return np.abs([contrast(scan, mask.voxels, own, unlabelled=True) for own in each])

    return fits(placed) - fits(stored)


def _is_clear(gains: NDArray[np.float64]) -> bool:
    return bool(gains.max() > _CLEAR_GAIN and gains.min() > -_CLEAR_GAIN / 4)


def _how_geometry_is_lost(labels: Volume, onto: Volume) -> str | None:
    """A mask with its scan's very size was drawn on that scan's voxels, so it must lie on them."""
    relative = np.linalg.inv(onto.affine) @ labels.affine
    reoriented = reorientation_for(relative, "lps").apply_to_volume(labels)
    shape = onto.voxels.shape
    remedy = "save it with the scan's header"
    if reoriented.voxels.shape == shape:
        corners = np.array(list(itertools.product(*((0, size - 1) for size in shape[::-1]))))
        relative = np.linalg.inv(onto.affine) @ reoriented.affine
        moved = corners @ relative[:3, :3].T + relative[:3, 3] - corners
        if np.abs(moved).max() < 0.75:  # as between tools that count from a voxel's corner
            return None
        return f"it has the scan's shape but another origin, direction or spacing, so {remedy}"
    if sorted(labels.voxels.shape) == sorted(shape):
        return "it has the scan's shape with its axes in another order, so transpose its array"
    if onto.affine[:3, 3].any() and not labels.affine[:3, 3].any() and not on_lattice(labels, onto):
        return f"its origin is exactly zero and so has been lost; {remedy}"
    return None


def _count_outside(labels: Volume, onto: Volume) -> tuple[int, int]:
    relative = np.linalg.inv(onto.affine) @ labels.affine
    sizes = np.array(onto.voxels.shape[::-1])
    total = outside = 0
    for z in np.flatnonzero(labels.voxels.any(axis=(1, 2))):
        y, x = np.nonzero(labels.voxels[z])
        index = np.outer(x, relative[:3, 0]) + np.outer(y, relative[:3, 1])
        index += z * relative[:3, 2] + relative[:3, 3]
        outside += int(((index < -0.5) | (index > sizes - 0.5)).any(axis=1).sum())
        total += len(x)
    return outside, total
