"""Which part of a carotid artery lies at each point of a grid."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from model.train.phantom.arteries import WALL_MM, Branch, Carotid, Lesion
from model.train.phantom.geometry import STEP_MM, Grid, Sections, sections

Parts = list[tuple["Tissue", NDArray[np.intp]]]


class Tissue(IntEnum):
    """Where two overlap, the higher wins."""

    NONE = 0
    WALL = 1
    FIBROUS = 2
    CORE = 3
    CALCIUM = 4
    LUMEN = 5


PLAQUE = [Tissue.FIBROUS, Tissue.CORE, Tissue.CALCIUM]


def carotid_tissues(carotid: Carotid, grid: Grid) -> tuple[NDArray[np.intp], NDArray[np.uint8]]:
    """The flat indices of the voxels whose centres lie in the artery, and the tissue at each."""
    lesion = carotid.lesion
    parts = _diseased(carotid.trunk, lesion, grid) if lesion else _healthy(carotid.trunk, grid)
    for branch in carotid.external:
        parts += _healthy(branch, grid)
    tissues = np.zeros(np.prod(grid.shape), np.uint8)
    for tissue, inside in sorted(parts, key=lambda part: part[0]):
        tissues[inside] = tissue
    where = np.flatnonzero(tissues > 0)
    return where, tissues[where]


def _healthy(branch: Branch, grid: Grid) -> Parts:
    near = sections(branch.curve, branch.radius_mm + WALL_MM, grid)
    outside_mm = np.hypot(near.u_mm, near.v_mm) - branch.radius_mm[near.sample]
    return [
        (Tissue.WALL, near.flat_index[outside_mm < WALL_MM]),
        (Tissue.LUMEN, near.flat_index[outside_mm < 0]),
    ]


def _diseased(trunk: Branch, lesion: Lesion, grid: Grid) -> Parts:
    near = sections(trunk.curve, trunk.radius_mm + lesion.bulge_mm + WALL_MM, grid)
    at, u, v = near.sample, near.u_mm, near.v_mm
    half_bulge = lesion.bulge_mm[at] / 2
    depth_mm = lesion.wall_radius_mm[at] + half_bulge - np.hypot(u - half_bulge, v)
    squash = lesion.lumen_squash[at]
    from_lumen_mm = (
        np.hypot((u + lesion.lumen_shift_mm[at]) * squash, v / squash) - lesion.lumen_radius_mm[at]
    )
    plaque = (depth_mm > 0) & (lesion.extent[at] > 0)
    cover_mm = (1 - lesion.core_share) * (depth_mm + from_lumen_mm) / 2 + 0.2
    parts = [
        (Tissue.WALL, depth_mm > -WALL_MM),
        (Tissue.FIBROUS, plaque),
        (Tissue.CORE, plaque & (np.minimum(depth_mm, from_lumen_mm) > cover_mm)),
        *((Tissue.CALCIUM, plaque & _nodule(near, trunk, *nodule)) for nodule in lesion.calcium),
        (Tissue.LUMEN, from_lumen_mm < 0),
    ]
    return [(tissue, near.flat_index[inside]) for tissue, inside in parts]


def _nodule(
    near: Sections, trunk: Branch, sample: int, angle: float, size_mm: float
) -> NDArray[np.bool_]:
    """An ellipsoid on the old wall, longer along the artery than across it."""
    radius = trunk.radius_mm[sample]
    along = (near.sample - sample) * STEP_MM / 1.6
    u, v = near.u_mm - radius * np.cos(angle), near.v_mm - radius * np.sin(angle)
    return along**2 + u**2 + v**2 < size_mm**2
