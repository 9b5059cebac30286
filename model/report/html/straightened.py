"""One carotid laid out straight, above its diameter profile, on one distance axis."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import make_interp_spline

from model.report.carotid.centreline.voxel_graph import PLAQUE
from model.report.carotid.schema import Side
from model.report.html.paint import ANGIOGRAM_WINDOW_HU, paint
from model.scans.points import Floats, sample, unit
from model.scans.volume import Volume

_HALF_WIDTH_MM = 9
_AROUND_BIFURCATION_MM = (-50, 80)
_PIXELS = 1100  # along the vessel
_SHORTEST_AXIS_MM = 100


@dataclass(frozen=True)
class Straightened:
    start_mm: float
    stop_mm: float
    axis_mm: float  # the length the page's width stands for
    width_mm: float
    pictures: list[str]  # two cuts at right angles, the first through the most plaque
    runs: list[list[tuple[float, float]]]  # unbroken stretches of (distance, diameter)
    top_mm: int  # of the diameter axis


def straighten(side: Side, scan: Volume, mask: Volume) -> Straightened:
    profile = side.profile
    distance_mm = np.array(profile.distance_mm)
    start_mm, stop_mm = distance_mm[[0, -1]].tolist()
    if side.bifurcation_lps_mm:
        start_mm, stop_mm = np.clip(_AROUND_BIFURCATION_MM, start_mm, stop_mm).tolist()
    axis_mm = max(stop_mm - start_mm, _SHORTEST_AXIS_MM)
    pixel_mm = axis_mm / _PIXELS
    along_mm = np.arange(start_mm + pixel_mm / 2, stop_mm, pixel_mm)
    across_mm = np.arange(-_HALF_WIDTH_MM + pixel_mm / 2, _HALF_WIDTH_MM, pixel_mm)

    points_mm = np.array(profile.position_lps_mm)
    first, second = _normals(points_mm)

    def cut(angle: float, every: int = 1) -> Floats:
        sideways = np.cos(angle) * first + np.sin(angle) * second
        spline = make_interp_spline(distance_mm, np.stack([points_mm, sideways], axis=1), k=1)
        centre_mm, direction = spline(along_mm[::every]).swapaxes(0, 1)
        return centre_mm + across_mm[::every, None, None] * direction

    angles = np.linspace(0, np.pi, 12, endpoint=False)
    best = max(angles, key=lambda angle: (sample(mask, cut(angle, 4), 0) == PLAQUE).sum())
    pictures = [
        paint(
            sample(scan, plane),
            np.nan_to_num(sample(mask, plane, 0)),
            ANGIOGRAM_WINDOW_HU,
            (len(along_mm), len(across_mm)),
            tint=0,
        )
        for plane in (cut(best), cut(best + np.pi / 2))
    ]

    runs: list[list[tuple[float, float]]] = [[]]
    for distance, diameter in zip(profile.distance_mm, profile.diameter_mm, strict=True):
        if diameter is not None and start_mm <= distance <= stop_mm:
            runs[-1].append((distance, diameter))
        elif runs[-1]:
            runs.append([])
    widest_mm = max((diameter for run in runs for _, diameter in run), default=0)
    top_mm = 2 * int(max(widest_mm, 7) // 2 + 1)
    return Straightened(start_mm, stop_mm, axis_mm, 2 * _HALF_WIDTH_MM, pictures, runs, top_mm)


def _normals(points_mm: Floats) -> tuple[Floats, Floats]:
    """Two directions across the line that do not twist along it."""
    tangents = unit(np.gradient(points_mm, axis=0))
    normal = np.eye(3)[np.abs(tangents[0]).argmin()]
    normals = np.array([normal := unit(normal - (normal @ t) * t) for t in tangents])
    return normals, np.cross(tangents, normals)
