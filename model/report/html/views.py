"""Slices and projections along the scan's axes, laid out as radiologists view them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray

from model.report.carotid.schema import Position
from model.report.html.paint import ANGIOGRAM_WINDOW_HU, Window, paint, window_for
from model.scans.boxes import box_around
from model.scans.orientation import reorientation_for
from model.scans.volume import Volume

_LONGER_SIDE_PX = 560
_MARGIN_MM = 20
# By the [z, y, x] axis looked along: the plane, and the directions at the left, right and top.
_PLANES = (("Axial", "RLA"), ("Coronal", "RLS"), ("Sagittal", "APS"))


@dataclass(frozen=True)
class View:
    caption: str
    picture: str
    size: tuple[int, int]
    edges: str
    marks: tuple[tuple[float, float], ...] = ()  # in pixels


def overlay_slices(scan: Volume, mask: Volume) -> list[View]:
    """Four axial slices spread through the mask, and its fullest coronal and sagittal ones."""
    scan, mask, counts = _surroundings(scan, mask)
    spread = np.searchsorted(counts[0].cumsum(), np.array([0.8, 0.6, 0.4, 0.2]) * counts[0].sum())
    cuts = [(0, z) for z in dict.fromkeys(spread)] + [(a, counts[a].argmax()) for a in (1, 2)]
    planes = [[np.moveaxis(v.voxels, axis, 0)[at] for v in (scan, mask)] for axis, at in cuts]
    window = window_for(np.concatenate([values.ravel() for values, _ in planes]))
    return [
        _view(scan, axis, "", values, labels, window, 0.15, [])
        for (axis, _), (values, labels) in zip(cuts, planes, strict=True)
    ]


def projections(scan: Volume, mask: Volume, marks_mm: list[Position]) -> list[View]:
    """Maximum intensity from the front and from the left, with the highest label over it."""
    scan, mask, _ = _surroundings(scan, mask)
    return [
        _view(
            scan,
            axis,
            " projection",
            scan.voxels.max(axis),
            mask.voxels.max(axis),
            (ANGIOGRAM_WINDOW_HU[0], 2 * ANGIOGRAM_WINDOW_HU[1]),
            0.5,
            marks_mm,
        )
        for axis in (1, 2)
    ]


def _surroundings(scan: Volume, mask: Volume) -> tuple[Volume, Volume, list[NDArray[Any]]]:
    """Both turned to LPS and cropped around the mask, with its voxel count in every plane."""
    margins = [round(_MARGIN_MM / side_mm) for side_mm in mask.spacing_zyx_mm]
    box = box_around([mask.voxels], margins) or tuple(map(slice, (0, 0, 0), mask.voxels.shape))
    affine = scan.affine.copy()
    affine[:3, 3] = apply_affine(affine, [side.start for side in reversed(box)])
    turn = reorientation_for(affine, "lps")
    scan, mask = (turn.apply_to_volume(Volume(each.voxels[box], affine)) for each in (scan, mask))
    counts = [np.count_nonzero(mask.voxels, others) for others in ((1, 2), (0, 2), (0, 1))]
    if not counts[0].any():
        counts = [np.arange(len(count)) == len(count) // 2 for count in counts]
    return scan, mask, counts


def _view(
    scan: Volume,
    axis: int,
    kind: str,
    values: NDArray[Any],
    labels: NDArray[Any],
    window: Window,
    tint: float,
    marks_mm: list[Position],
) -> View:
    extent_mm = np.delete(scan.spacing_zyx_mm, axis) * values.shape
    height, width = (
        (extent_mm * _LONGER_SIDE_PX / extent_mm.max()).round().clip(1).astype(int).tolist()
    )
    index_zyx = apply_affine(np.linalg.inv(scan.affine), np.reshape(marks_mm, (-1, 3)))[:, ::-1]
    down, across = ((np.delete(index_zyx, axis, axis=1) + 0.5) / values.shape).T
    if axis:  # the head goes at the top
        values, labels, down = values[::-1], labels[::-1], 1 - down
    name, edges = _PLANES[axis]
    marks = tuple(
        zip((across * width).round(1).tolist(), (down * height).round(1).tolist(), strict=True)
    )
    return View(
        name + kind,
        paint(values, labels, window, (width, height), tint),
        (width, height),
        edges,
        marks,
    )
