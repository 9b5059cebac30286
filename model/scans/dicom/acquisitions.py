"""Tells apart the passes, phases and echoes that a scanner has filed as one series.

Acquisitions that cover the same part of the patient are separate scans. Those that only follow
each other, as in a step-and-shoot scan, are one.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median

import numpy as np

from model.scans.damage import refusing_damage
from model.scans.dicom import tags
from model.scans.dicom.file import Slice
from model.scans.dicom.pixels import frame_reader, read_values
from model.scans.dicom.stack import MIN_POSITIONS, SAME_PLACE_MM

# Each attribute that may mark an acquisition, with its counterpart in a multi-frame file's
# FrameContentSequence. The first few are worth reading only where positions repeat.
_MARKS_OF_PHASES = {
    "TemporalPositionIdentifier": "TemporalPositionIndex",
    "NominalPercentageOfCardiacPhase": None,
    "EchoNumbers": None,
    "ImageType": None,
    "KVP": None,
    "ConvolutionKernel": None,
}
_MARKS = {
    "AcquisitionNumber": "FrameAcquisitionNumber",
    "StackID": "StackID",
    "AcquisitionTime": "FrameAcquisitionDateTime",
}
_SAME_STEP = 0.1  # the share by which two gaps between slices may differ


@dataclass(frozen=True, eq=False)
class _Slab:
    slices: list[Slice]
    heights_mm: list[float]  # of each, along the series' normal

    @cached_property
    def low_mm(self) -> float:
        return min(self.heights_mm)

    @cached_property
    def high_mm(self) -> float:
        return max(self.heights_mm)

    @cached_property
    def gaps_mm(self) -> list[float]:
        """Between its distinct positions."""
        gaps = np.diff(np.sort(self.heights_mm))
        return gaps[gaps > SAME_PLACE_MM].tolist()

    @property
    def is_stack(self) -> bool:
        return len(self.gaps_mm) + 1 >= MIN_POSITIONS

    @property
    def has_repeats(self) -> bool:
        return len(self.gaps_mm) + 1 < len(self.slices)

    @property
    def is_even(self) -> bool:
        return max(self.gaps_mm, default=0) <= (1 + _SAME_STEP) * min(self.gaps_mm, default=0)

    def part(self, indices: Sequence[int]) -> "_Slab":
        return _Slab([self.slices[i] for i in indices], [self.heights_mm[i] for i in indices])

    def overlaps(self, other: "_Slab") -> bool:
        return max(self.low_mm, other.low_mm) <= min(self.high_mm, other.high_mm) + SAME_PLACE_MM


def split_acquisitions(slices: list[Slice]) -> list[list[Slice]]:
    """For slices of one series, size and orientation. The parts come in the order of scanning."""
    heights_mm = np.array([image.position_lps_mm for image in slices]) @ slices[0].normal
    whole = _Slab(slices, heights_mm.tolist())
    regular = whole.is_even and not whole.has_repeats
    # An MR scanner often takes the odd slices of one volume first, and the even ones next.
    if not whole.is_stack or (regular and tags.code(slices[0].header, "Modality") != "CT"):
        return [slices]
    # Slices that touch but do not overlap leave no room for a second pass that nothing marks.
    tiled = regular and (slices[0].thickness_mm or np.inf) <= (1 + _SAME_STEP) * whole.gaps_mm[0]
    marks = {"AcquisitionNumber": None} if tiled else _MARKS
    slabs = [whole]
    with refusing_damage("A DICOM file"):
        for keywords in ((_MARKS_OF_PHASES if whole.has_repeats else {}) | marks).items():
            slabs = [part for slab in slabs for part in _by_mark(slab, *keywords)]
        if not tiled:
            slabs = [part for slab in slabs for part in _by_order(slab)]
    return [slab.slices for slab in slabs]


def _by_mark(slab: _Slab, keyword: str, frame_keyword: str | None) -> list[_Slab]:
    marked = defaultdict(list)
    for index, image in enumerate(slab.slices):
        marked[_mark(image, keyword, frame_keyword)].append(index)
    if median(map(len, marked.values())) < 2:  # it marks slices rather than acquisitions
        return [slab]
    return _passes(slab, [slab.part(marked[mark]) for mark in sorted(marked)])


def _mark(image: Slice, keyword: str, frame_keyword: str | None) -> tuple[int, bytes]:
    """Sorts as a number does."""
    value = b""
    if frame_keyword and image.groups:
        for content in tags.items(image.groups, "FrameContentSequence"):
            value = tags.raw(content, frame_keyword)
    value = (value or tags.raw(image.header, keyword)).strip()
    return len(value), value


def _by_order(slab: _Slab) -> list[_Slab]:
    """Where nothing marks them, a second pass shows as a jump back in the order of the images."""
    order = [
        (
            tags.raw(image.header, "AcquisitionTime"),
            _mark(image, "InstanceNumber", None),
            image.frame,
        )
        for image in slab.slices
    ]
    indices = sorted(range(len(order)), key=order.__getitem__)
    runs, step_mm = [indices[:1]], 0.0
    for last, index in pairwise(indices):
        gap_mm = slab.heights_mm[index] - slab.heights_mm[last]
        if abs(gap_mm) <= SAME_PLACE_MM and order[index] == order[last]:  # the same file twice
            runs[-1].append(index)
        elif step_mm and abs(gap_mm - step_mm) > _SAME_STEP * abs(step_mm):
            runs.append([index])
            step_mm = 0
        else:
            runs[-1].append(index)
            step_mm = gap_mm
    parts = [slab.part(run) for run in runs]
    if len(parts) == 1 or not all(part.is_stack for part in parts) or _is_sent_twice(slab):
        return [slab]
    return _passes(slab, parts)


def _is_sent_twice(slab: _Slab) -> bool:
    """Judged by one pair of images. Loading compares them all."""
    ranked = pairwise(np.argsort(slab.heights_mm).tolist())
    pairs = [(a, b) for a, b in ranked if slab.heights_mm[b] - slab.heights_mm[a] <= SAME_PLACE_MM]
    if 3 * len(pairs) < len(slab.slices):
        return False
    images = (slab.slices[index] for index in pairs[len(pairs) // 2])
    first, second = (read_values(one, frame_reader(one.file))[0] for one in images)
    return np.array_equal(first, second)


def _passes(whole: _Slab, parts: list[_Slab]) -> list[_Slab]:
    """Joins the `parts`, which are in the order of scanning, into passes over the patient."""
    ranked = sorted(parts, key=lambda part: part.low_mm)
    if not any(below.overlaps(above) for below, above in pairwise(ranked)):
        return [whole]
    passes = _in_turns(parts)
    if len({len(one.slices) for one in passes}) > 1:
        passes = _one_after_another(parts)
    stacks = [one for one in passes if one.is_stack]
    if whole.has_repeats:  # the rest may be the images that tracked the bolus
        return passes if stacks else [whole]
    pierced = len(stacks) < len(passes) or (whole.is_even and not all(s.is_even for s in stacks))
    return [whole] if pierced else passes


def _in_turns(parts: list[_Slab]) -> list[_Slab]:
    """As where every phase is taken at one table position before the table moves on."""
    passes: list[_Slab] = []
    for part in parts:
        free = next((at for at, one in enumerate(passes) if not one.overlaps(part)), None)
        if free is None:
            passes.append(part)
        else:
            passes[free] = _joined(passes[free], part)
    return passes


def _one_after_another(parts: list[_Slab]) -> list[_Slab]:
    passes, direction = parts[:1], 0.0
    for part in parts[1:]:
        onward = part.low_mm - passes[-1].low_mm
        if passes[-1].overlaps(part) or onward * direction < 0:
            passes.append(part)
            direction = 0
        else:
            passes[-1], direction = _joined(passes[-1], part), onward
    return passes


def _joined(first: _Slab, second: _Slab) -> _Slab:
    return _Slab(first.slices + second.slices, first.heights_mm + second.heights_mm)
