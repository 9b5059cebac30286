"""A smooth line along a vessel, with the planes normal to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from model.scans.points import Floats, Ints, arc_mm, dot, point_index, unit

STEP_MM = 0.5
_BINS_PER_STEP = 5
# Ours: the Gaussian's SD at two radii. A wobble tilts a wide vessel's sections into each other.
_SMOOTHING_MM = (1.6, 4.5)
_SMOOTHING_AT_RADIUS_MM = (1.5, 4)
_RADIUS_SMOOTHING_MM = 2


@dataclass(frozen=True, eq=False)
class Centreline:
    points_mm: Floats  # STEP_MM apart; each has a section

    def __len__(self) -> int:
        return len(self.points_mm)

    @cached_property
    def along_mm(self) -> Floats:
        return np.arange(len(self)) * STEP_MM

    @cached_property
    def tangents(self) -> Floats:
        return unit(np.gradient(self.points_mm, axis=0))

    @cached_property
    def axes(self) -> Floats:
        """[section, 2, 3]: two directions within each section, which do not twist along it."""
        first = unit(np.cross(self.tangents, np.eye(3)[np.abs(self.tangents).argmin(axis=1)]))
        second = np.cross(self.tangents, first)
        twist = np.arctan2(dot(first[:-1], second[1:]), dot(first[:-1], first[1:]))
        angle = np.append(0, twist.cumsum())[:, None]
        first = np.cos(angle) * first + np.sin(angle) * second
        return np.stack([first, np.cross(self.tangents, first)], axis=1)

    def section_at(self, along_mm: Floats) -> Ints:
        return np.rint(along_mm / STEP_MM).astype(np.intp).clip(0, len(self) - 1)

    def nearest_mm(self, points_mm: Floats) -> Floats:
        """How far along the line its closest section to each point lies."""
        return self.along_mm[point_index(self.points_mm).query(points_mm)[1]]

    def project(self, points_mm: Floats, guess_mm: Floats) -> tuple[Floats, Floats]:
        """Each point's distance along the line, and its [point, 2] place within its section.

        The guess keeps the limbs of a loop apart.
        """
        along_mm = guess_mm
        for _ in range(3):
            section = self.section_at(along_mm)
            offset_mm = points_mm - self.points_mm.take(section, axis=0)
            along_mm = section * STEP_MM + dot(offset_mm, self.tangents.take(section, axis=0))
        return along_mm, dot(self.axes.take(section, axis=0), offset_mm[:, None])

    def along_of(self, points_mm: Floats) -> Floats:
        """As `project`, for points that belong to the nearest part of the line."""
        return self.project(points_mm, self.nearest_mm(points_mm))[0]

    def in_space(self, sections: Ints, within_mm: Floats) -> Floats:
        """The LPS points of [section, ..., 2] places within these sections."""
        offset_mm = np.einsum("s...a,sai->...si", within_mm, self.axes[sections])
        return np.moveaxis(offset_mm + self.points_mm[sections], -2, 0)

    def density(self, along_mm: Floats, blur_mm: float, weights: Floats | None = None) -> Floats:
        """How many of these points, or how much of their weight, each millimetre holds."""
        bin_mm, count = STEP_MM / _BINS_PER_STEP, len(self) * _BINS_PER_STEP
        bins = np.rint(along_mm / bin_mm).astype(np.intp).clip(-1, count) + 1
        held = np.bincount(bins, weights, count + 2)[1:-1] / bin_mm
        return gaussian_filter1d(held, blur_mm / bin_mm, mode="constant")[::_BINS_PER_STEP]


def directions(count: int) -> Floats:
    """[count, 2], evenly around a section."""
    angles = np.arange(count) * 2 * np.pi / count
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def fit_centreline(points_mm: Floats, radius_mm: Floats) -> Centreline:
    """Through points along a vessel, which has that radius at each."""
    table = _evenly(points_mm, np.c_[points_mm, radius_mm])
    margin = int(8 * _SMOOTHING_MM[1] / STEP_MM)
    padded = np.pad(table[:, :3], ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    narrow_mm, wide_mm = (smoothed(padded, mm)[margin:-margin] for mm in _SMOOTHING_MM)
    radius_mm = gaussian_filter1d(table[:, 3], _RADIUS_SMOOTHING_MM / STEP_MM)
    wide = np.interp(radius_mm, _SMOOTHING_AT_RADIUS_MM, (0, 1))[:, None]
    points_mm = (1 - wide) * narrow_mm + wide * wide_mm
    return Centreline(_evenly(points_mm, points_mm))


def smoothed(by_section: Floats, blur_mm: float) -> Floats:
    """Adding back the smoothed residual keeps bends from being cut short."""
    once = gaussian_filter1d(by_section, blur_mm / STEP_MM, axis=0)
    return once + gaussian_filter1d(by_section - once, blur_mm / STEP_MM, axis=0)


def _evenly(points_mm: Floats, values: Floats) -> Floats:
    along_mm = arc_mm(points_mm)
    steps_mm = np.arange(0, max(along_mm[-1], 2 * STEP_MM), STEP_MM)
    return np.stack([np.interp(steps_mm, along_mm, column) for column in values.T], axis=1)
