"""The structures of a DICOM RT structure set, filled on the grid of their scan."""

from functools import cache, partial

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray
from pydicom import Dataset

from model.errors import Refused
from model.scans.dicom import tags
from model.scans.masks.placing import check_inside
from model.scans.masks.planes import SAME_PLANE_MM, distinct, nearest
from model.scans.masks.segments import NeedsGrid, Segment
from model.scans.scan import DicomSource
from model.scans.volume import Volume

Points = NDArray[np.float64]

# The patient's outline and the treatment's equipment, which a planning system adds by itself.
_NO_ANATOMY = ("EXTERNAL", "SUPPORT", "FIXATION", "BOLUS", "MARKER", "ISOCENTER")
_THICKEST_SLICE_MM = 5.5
_TIE = 0.05  # of a voxel: a plane midway between two contours takes the upper, despite rounding


def structure_segments(
    structures: Dataset, onto: Volume | None, source: DicomSource | None
) -> list[Segment]:
    drawn = {
        int(item.ReferencedROINumber): tags.items(item, "ContourSequence")
        for item in tags.items(structures, "ROIContourSequence")
    }
    equipment = {
        int(item.ReferencedROINumber)
        for item in tags.items(structures, "RTROIObservationsSequence")
        if tags.code(item, "RTROIInterpretedType") in _NO_ANATOMY
    }

    @cache
    def outlines() -> dict[int, list[Points]]:
        if onto is None:
            raise NeedsGrid("An RT structure set has no voxels, so it needs its scan.")
        return {number: _closed_outlines(items, onto) for number, items in drawn.items()}

    @cache
    def slicing() -> tuple[int, Points, Points]:
        every = [outline for own in outlines().values() for outline in own]
        assert onto
        return _slicing(every, onto, source)

    def draw(number: int) -> Volume:
        own = outlines().get(number, [])
        assert onto
        inside = np.zeros(onto.voxels.shape, bool)
        if own:
            _fill(inside, own, *slicing())
        return Volume(inside, onto.affine)

    return [
        Segment(str(item.get("ROIName") or ""), number, partial(draw, number))
        for item in tags.items(structures, "StructureSetROISequence")
        if (number := int(item.ROINumber)) not in equipment
        and any(map(_is_closed, drawn.get(number, ())))
    ]


def _is_closed(contour: Dataset) -> bool:
    return tags.code(contour, "ContourGeometricType").startswith("CLOSED")


def _closed_outlines(contours: list[Dataset], onto: Volume) -> list[Points]:
    """Each as rows of (z, y, x) on the grid."""
    to_index = np.linalg.inv(onto.affine)
    points_mm = (
        np.reshape(tags.numbers(one, "ContourData"), (-1, 3)) for one in contours if _is_closed(one)
    )
    # Rounded, so that an outline through the centres of voxels takes them all in.
    return [apply_affine(to_index, points)[:, ::-1].round(2) for points in points_mm if len(points)]


def _slicing(
    outlines: list[Points], onto: Volume, source: DicomSource | None
) -> tuple[int, Points, Points]:
    """The axis across the outlines, the planes that could be drawn on, and each one's reach.

    They may have been drawn on thicker slices than the grid's, or on unevenly spaced ones.
    """
    spread = np.max([np.ptp(outline, axis=0) for outline in outlines], axis=0)
    axis = int(spread.argmin())
    if not spread[axis] < 0.5:
        raise Refused("The RT structure set's contours do not lie in the planes of this scan.")
    side_mm = onto.spacing_zyx_mm[axis]
    heights = (
        distinct(side_mm * np.array([outline[:, axis].mean() for outline in outlines])) / side_mm
    )
    if source and source.resampled and axis == 0:
        positions_mm = [image.position_lps_mm for image in source.slices]
        slices = np.sort(apply_affine(np.linalg.inv(onto.affine), positions_mm)[:, 2])
        if np.abs(slices[nearest(heights, slices)] - heights).max() * side_mm <= 2 * SAME_PLANE_MM:
            return axis, slices, np.full(len(slices), np.inf)
    gaps = np.diff(heights)
    repeated = gaps[2:][(np.abs(np.diff(gaps[1:])) < _TIE) & (np.abs(np.diff(gaps[:-1])) < _TIE)]
    steps = repeated[repeated * side_mm <= _THICKEST_SLICE_MM]
    if steps.size and steps.max() > 1.5 * max(steps.min(), 1):
        raise Refused(
            "The RT structure set's slices are unevenly spaced, so it needs its DICOM scan."
        )
    step = float(np.median(gaps)) if gaps.size > 1 else 1
    if step * side_mm > _THICKEST_SLICE_MM or step > 1.5 * gaps.min(initial=np.inf):
        step = 1
    step = max(step, 1)
    return axis, heights, np.full(len(heights), (step + _TIE) / 2)


def _fill(
    inside: NDArray[np.bool_], outlines: list[Points], axis: int, planes: Points, reach: Points
) -> None:
    """A voxel is inside if its centre is. An outline within another is a hole."""
    from skimage.draw import polygon

    points = np.concatenate(outlines)
    check_inside(int(((points < -1) | (points > inside.shape)).any(axis=1).sum()), len(points))
    stack = np.moveaxis(inside, axis, 0)
    heights = np.linspace(_TIE, len(stack) - 1 + _TIE, len(stack))
    plane_of = nearest(heights, planes)
    plane_of[np.abs(planes[plane_of] - heights) > reach[plane_of]] = -1
    filled = []
    for outline in outlines:
        rows, columns = np.delete(outline, axis, 1).T
        pixels = polygon(rows, columns, stack.shape[1:])
        filled.append((nearest(outline[:1, axis], planes)[0], pixels))
    for plane, pixels in sorted(filled, key=lambda one: -len(one[1][0])):  # the largest first
        for image in (stack[at] for at in np.flatnonzero(plane_of == plane)):
            image[pixels] = not image[pixels].all()
