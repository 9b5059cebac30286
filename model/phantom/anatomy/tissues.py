"""Which part of a carotid artery lies at each point of a grid."""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from model.phantom.anatomy.carotids import Artery, Carotid
from model.phantom.anatomy.disease import Disease, Walls
from model.phantom.curves import STEP_MM, sections
from model.phantom.grid import Grid

THINNEST_PLAQUE_MM = 0.5  # anything thinner is wall
_STRUT_MM = 0.3
_STENT_CELLS = 7  # around the lumen


class Tissue(IntEnum):
    """Where two overlap, the higher wins."""

    NONE = 0
    WALL = 1
    FIBROUS = 2
    CORE = 3
    CALCIUM = 4
    STENT = 5
    OTHER_LUMEN = 6  # in the arch, the skull or the far ECA, where it is not labelled
    LUMEN = 7


PLAQUE = [Tissue.FIBROUS, Tissue.CORE, Tissue.CALCIUM]


def carotid_tissues(carotid: Carotid, disease: Disease, grid: Grid) -> NDArray[np.uint8]:
    """The tissue at the centre of each voxel."""
    parts = [
        *_parts(carotid.trunk, disease.trunk, disease, grid),
        *_parts(carotid.external, disease.external, disease, grid),
    ]
    tissues = np.zeros(grid.shape, np.uint8)
    for tissue, inside in sorted(parts, key=lambda part: part[0]):
        tissues.put(inside, tissue)
    return tissues


def _parts(
    artery: Artery, walls: Walls, disease: Disease, grid: Grid
) -> Iterator[tuple[Tissue, NDArray[np.intp]]]:
    reach_mm = walls.outer_mm + walls.outer_shift_mm + disease.wall_mm + 0.6 * walls.extent
    near = sections(artery.curve, reach_mm, grid)
    at, index = near.sample, near.flat_index
    cos, sin = np.cos(walls.angle)[at], np.sin(walls.angle)[at]
    u, v = near.u_mm * cos + near.v_mm * sin, near.v_mm * cos - near.u_mm * sin
    depth_mm = walls.outer_mm[at] - np.hypot(u - walls.outer_shift_mm[at], v)
    u += walls.lumen_shift_mm[at]
    narrow, wide = (half[at].clip(min=1e-6) for half in (walls.narrow_mm, walls.wide_mm))
    from_lumen_mm = np.hypot(u, v) * (1 - 1 / np.hypot(u / narrow, v / wide).clip(min=1e-6))
    lumen = (from_lumen_mm < 0) & (walls.narrow_mm[at] > 0)
    labelled = (at >= artery.labelled.start) & (at < artery.labelled.stop)
    yield Tissue.WALL, index[depth_mm > -disease.wall_mm]
    yield Tissue.OTHER_LUMEN, index[lumen]
    yield Tissue.LUMEN, index[lumen & labelled]
    if walls.stent:
        around, along = _STENT_CELLS * np.arctan2(v, u), at * STEP_MM * 2.5
        strut = np.minimum(abs(np.sin((around + along) / 2)), abs(np.sin((around - along) / 2)))
        stented = (at >= walls.stent.start) & (at < walls.stent.stop)
        yield Tissue.STENT, index[stented & (from_lumen_mm < _STRUT_MM) & (strut < 0.3)]

    sick = np.flatnonzero((walls.extent[at] > 0) & ~lumen)
    at, index, points = at[sick], index[sick], near.points[sick]
    texture, pattern = disease.texture.at(points), disease.pattern.at(points)
    depth_mm = depth_mm[sick] + 0.25 * walls.extent[at] * texture
    thickness_mm = depth_mm + from_lumen_mm[sick]
    plaque = (depth_mm > 0) & (thickness_mm > THINNEST_PLAQUE_MM)
    # Calcium favours the plaque's base, and a ring of it has gaps.
    deposit = pattern + 0.4 * (1 - depth_mm) > -ndtri(walls.calcified)[at]
    ring = (depth_mm < walls.ring_mm[at]) & (pattern > -0.9)
    yield Tissue.FIBROUS, index[plaque]
    yield (
        Tissue.CORE,
        index[plaque & (np.minimum(depth_mm, from_lumen_mm[sick]) > 0.7 + 0.4 * texture)],
    )
    yield Tissue.CALCIUM, index[plaque & (deposit | ring)]
    for centre, radius_mm in walls.ulcers:
        hollow = np.linalg.norm(points - centre, axis=1) < radius_mm
        yield Tissue.LUMEN, index[hollow & (depth_mm > 0)]
