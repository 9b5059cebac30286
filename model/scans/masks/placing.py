"""Places a mask on its scan by position in the patient, unless its header has lost that."""

import itertools

import numpy as np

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
        if _may_only_seem_reoriented(labels, reoriented, onto):
            raise Refused(
                "The mask has the default origin and direction, which mirror it against its scan,"
                " so its own have probably been lost; save it with the scan's header."
            )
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
    if not orders or not len(found := step * np.argwhere(labels.voxels[::step, ::step, ::step])):
        return

    def fit(order: tuple[int, ...]) -> float:
        voxels = np.ravel_multi_index(tuple(found.T[list(order)]), shape)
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


def _may_only_seem_reoriented(labels: Volume, placed: Volume, onto: Volume) -> bool:
    """A bare array saved at the origin also covers a scan that has another corner there.

    Its header is then believed only if the labels fit the image clearly better for it.
    """
    axes = labels.affine[:3, :3]
    is_default = not labels.affine[:3, 3].any() and np.count_nonzero(axes) == 3 and axes[2, 2] > 0
    if not is_default or axes[0, 0] * axes[1, 1] <= 0 or labels.voxels.shape != onto.voxels.shape:
        return False
    if placed.voxels.strides == labels.voxels.strides or np.array_equal(
        placed.voxels, labels.voxels
    ):
        return False
    values = np.unique(labels.voxels[labels.voxels != 0]).tolist()

    def fit(mask: Volume, value: int) -> float:
        voxels = np.flatnonzero(mask.voxels == value)
        return abs(contrast(onto, mask.voxels, voxels, unlabelled=True))

    gains = [fit(placed, value) - fit(labels, value) for value in values]
    return not (max(gains) > _CLEAR_GAIN and min(gains) > -_CLEAR_GAIN / 4)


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
