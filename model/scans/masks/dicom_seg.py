"""The segments of a DICOM segmentation: binary, fractional, or a label map."""

import re
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import iter_pixels

from model.errors import Refused
from model.scans.dicom import tags
from model.scans.limits import check_voxels
from model.scans.masks.planes import SAME_PLANE_MM, distinct, nearest
from model.scans.masks.segments import Segment
from model.scans.regrid import check_affine
from model.scans.scan import DicomSource
from model.scans.volume import Volume

_SPACING_KEYWORDS = ("SpacingBetweenSlices", "SliceThickness")
_OUR_PARTS = re.compile("^(other|unknown side) ")  # of a carotid mask that this program exported


@dataclass(frozen=True, eq=False)
class _Grid:
    shape: tuple[int, int, int]
    affine: NDArray[np.float64]
    planes: list[NDArray[np.intp]]  # those that each frame fills


def seg_segments(seg: Dataset, onto: Volume | None, source: DicomSource | None) -> list[Segment]:
    frames = tags.items(seg, "PerFrameFunctionalGroupsSequence")
    kind = tags.code(seg, "SegmentationType")
    grid = cache(partial(_grid, seg, frames, onto, source))

    @cache
    def numbers() -> list[int | None]:
        identities = (_group(seg, frame, "SegmentIdentificationSequence") for frame in frames)
        return [tags.short(one, "ReferencedSegmentNumber") for one in identities]

    def draw(number: int) -> Volume:
        inside = np.zeros(grid().shape, bool)
        own = [at for at in range(len(frames)) if kind == "LABELMAP" or numbers()[at] == number]
        half = (tags.short(seg, "MaximumFractionalValue") or 255) / 2 if kind == "FRACTIONAL" else 0
        for at, pixels in zip(
            own, iter_pixels(seg, indices=own, raw=True) if own else (), strict=True
        ):
            inside[grid().planes[at]] |= pixels == number if kind == "LABELMAP" else pixels > half
        return Volume(inside, grid().affine)

    segments = []
    for item in tags.items(seg, "SegmentSequence"):
        name = str(item.get("SegmentLabel") or "")
        if tags.code(seg, "Manufacturer") == "BiSegMamba":
            name = _OUR_PARTS.sub("", name)
        if number := tags.short(item, "SegmentNumber"):
            segments.append(Segment(name, number, partial(draw, number)))
    return segments


def _group(seg: Dataset, frame: Dataset, keyword: str) -> Dataset:
    """A frame's own functional group overrides the shared one."""
    places = (frame, *tags.items(seg, "SharedFunctionalGroupsSequence"))
    for item in (item for place in places for item in tags.items(place, keyword)):
        return item
    raise Refused("The DICOM segmentation does not say where in the patient its frames lie.")


def _grid(
    seg: Dataset, frames: list[Dataset], onto: Volume | None, source: DicomSource | None
) -> _Grid:
    """Empty frames are usually left out, so the frames alone do not tell the slices' spacing."""
    measures = _group(seg, frames[0], "PixelMeasuresSequence")
    orientation = _group(seg, frames[0], "PlaneOrientationSequence")
    row, column = np.reshape(tags.numbers(orientation, "ImageOrientationPatient"), (2, 3))
    normal = np.cross(row, column)
    places = (_group(seg, frame, "PlanePositionSequence") for frame in frames)
    positions_mm = np.array([tags.numbers(place, "ImagePositionPatient") for place in places])
    heights_mm = positions_mm @ normal
    first, last = positions_mm[heights_mm.argmin()], positions_mm[heights_mm.argmax()]
    length_mm = float(np.ptp(heights_mm))
    onward = (last - first) / length_mm if length_mm > SAME_PLANE_MM else normal  # it may be tilted
    between_rows, between_columns = tags.numbers(measures, "PixelSpacing")
    expected_mm = first + np.outer(heights_mm - first @ normal, onward)
    if np.abs(positions_mm - expected_mm).max() > min(between_rows, between_columns) / 2:
        raise Refused("The frames of the DICOM segmentation do not form one stack.")

    slices_mm = _source_heights(heights_mm, normal, source)
    if slices_mm is not None and onto:
        step_mm = onto.spacing_zyx_mm[0]
        start_mm, count = slices_mm[0], round((slices_mm[-1] - slices_mm[0]) / step_mm) + 1
        slice_of_plane = nearest(start_mm + step_mm * np.arange(count), slices_mm)
        planes = [np.flatnonzero(slice_of_plane == at) for at in nearest(heights_mm, slices_mm)]
    else:
        start_mm, step_mm = first @ normal, _step_mm(distinct(heights_mm), measures, normal, onto)
        count = round(length_mm / step_mm) + 1
        planes = list(np.rint((heights_mm[:, None] - start_mm) / step_mm).astype(np.intp))
    shape = count, tags.short(seg, "Rows") or 0, tags.short(seg, "Columns") or 0
    check_voxels(shape, "The mask")
    affine = np.eye(4)
    origin_mm = first + (start_mm - first @ normal) * onward
    affine[:3] = np.transpose(
        [row * between_columns, column * between_rows, onward * step_mm, origin_mm]
    )
    check_affine(affine)
    return _Grid(shape, affine, planes)


def _source_heights(
    heights_mm: NDArray[np.float64], normal: NDArray[np.float64], source: DicomSource | None
) -> NDArray[np.float64] | None:
    """Those of an uneven or tilted scan's slices, if the frames were drawn on them."""
    if not (source and source.resampled and abs(source.slices[0].normal @ normal) > 0.999):
        return None
    slices_mm = np.sort([image.position_lps_mm @ normal for image in source.slices])
    off_mm = np.abs(slices_mm[nearest(heights_mm, slices_mm)] - heights_mm)
    return slices_mm if off_mm.max() <= SAME_PLANE_MM else None


def _step_mm(
    heights_mm: NDArray[np.float64],
    measures: Dataset,
    normal: NDArray[np.float64],
    onto: Volume | None,
) -> float:
    """The first of the spacings that are given, or can be seen, on which every frame lies."""
    gaps_mm = np.diff(heights_mm)
    least_mm = [gaps_mm.min()] if gaps_mm.size else []
    usual_mm = least_mm if gaps_mm.size > 1 and np.median(gaps_mm) < 1.5 * least_mm[0] else []
    scan_mm = [np.abs(normal @ onto.affine[:3, :3]).max()] if onto else []
    given_mm, thickness_mm = (tags.numbers(measures, key) for key in _SPACING_KEYWORDS)
    steps_mm = [*given_mm, *usual_mm, *scan_mm, *thickness_mm, *least_mm]
    for step_mm in filter(None, map(abs, steps_mm)):
        counts = np.rint(gaps_mm / step_mm)
        if (counts > 0).all() and (np.abs(gaps_mm - counts * step_mm) < 0.1 * step_mm).all():
            return float(np.ptp(heights_mm) / counts.sum()) if gaps_mm.size else float(step_mm)
    raise Refused(
        "The DICOM segmentation's frames are unevenly spaced, so it needs its DICOM scan."
    )
