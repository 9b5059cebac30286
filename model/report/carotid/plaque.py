"""Each plaque's size and attenuation."""

import numpy as np
from scipy.ndimage import binary_dilation

from model.report.carotid.anatomy.locate import Carotids
from model.report.carotid.centreline.fitting import Centreline, Vessel
from model.report.carotid.centreline.voxel_graph import FACES, LUMEN, next_to
from model.report.carotid.schema import CALCIFIED_ABOVE_HU, LOW_ATTENUATION_BELOW_HU, Plaque
from model.scans.points import Flags, Floats, Ints, point_index, sample, to_patient
from model.scans.volume import Volume

_SPECK_ML = 0.002  # counted in the side's volume, but not listed as a plaque
_RAYS = 36
_RAY_STEP_MM = 0.15
_RAY_LENGTH_MM = 14


def attenuation_ml(mask: Volume, scan: Volume, voxel_zyx: Ints) -> tuple[float, float]:
    """Calcified and low-attenuation volume, without the voxels that the lumen's glare reaches."""
    clear = np.all([next_to(mask, voxel_zyx, step) != LUMEN for step in FACES], axis=0)
    hu = scan.voxels[tuple(voxel_zyx[clear].T)]
    calcified, low = (hu > CALCIFIED_ABOVE_HU).sum(), (hu < LOW_ATTENUATION_BELOW_HU).sum()
    return round(calcified * mask.voxel_ml, 4), round(low * mask.voxel_ml, 4)


def place_on(vessels: list[Vessel], points_mm: Floats) -> tuple[Ints, Floats]:
    """For each point, the nearest vessel (by 1 mm, if not the first), and how far along each."""
    placed = []
    for rank, vessel in enumerate(vessels):
        line = vessel.line
        apart_mm, section = point_index(line.points_mm).query(points_mm)
        along_mm = line.drop(points_mm, line.along_mm[section])[0]
        placed.append((apart_mm + rank, along_mm))
    apart, along = np.array(placed).swapaxes(0, 1)
    return apart.argmin(axis=0), along


def diseased_sections(vessels: list[Vessel], points_mm: Floats) -> Flags:
    """The sections of the first vessel that have plaque in or next to them."""
    line = vessels[0].line
    which, along_mm = place_on(vessels, points_mm)
    count = np.bincount(line.section_at(along_mm[0, which == 0]), minlength=len(line.points_mm))
    return binary_dilation(count > 1, iterations=2)


def list_plaques(
    carotids: Carotids, ours: Flags, vessels: list[Vessel], scan: Volume | None
) -> list[Plaque]:
    """`ours` picks one side's plaque voxels; `scan` is None if it is not in Hounsfield units."""
    mask = carotids.mask
    side_zyx, piece = (
        carotids.plaque.voxel_zyx[ours],
        carotids.plaque.piece[carotids.plaque.voxel_cell][ours],
    )
    side_mm = to_patient(mask, side_zyx)
    which, along_mm = place_on(vessels, side_mm)
    plaques = []
    for number in np.flatnonzero(np.bincount(piece) * mask.voxel_ml >= _SPECK_ML):
        own = piece == number
        voxel_zyx = side_zyx[own]
        calcified, low = attenuation_ml(mask, scan, voxel_zyx) if scan else (None, None)
        host = np.bincount(which[own]).argmax()
        thickness_mm = max(
            _thickness_mm(mask, side_zyx[part], vessel.line, along_mm[rank, part])
            for rank, vessel in enumerate(vessels)
            if (part := own & (which == rank)).any()
        )
        plaques.append(
            Plaque(
                volume_ml=round(len(voxel_zyx) * mask.voxel_ml, 4),
                length_mm=round(max(np.ptp(along_mm[host, own]), min(mask.spacing_zyx_mm)), 1),
                max_thickness_mm=round(thickness_mm, 1) or None,
                calcified_volume_ml=calcified,
                low_attenuation_volume_ml=low,
                position_lps_mm=tuple(side_mm[own].mean(axis=0).round(2)),
            )
        )
    return sorted(plaques, key=lambda plaque: -plaque.volume_ml)


def _thickness_mm(mask: Volume, voxel_zyx: Ints, line: Centreline, along_mm: Floats) -> float:
    """The longest run through these voxels on a ray from the centreline, within a section."""
    corner = voxel_zyx.min(axis=0) - 1
    alone = np.zeros(voxel_zyx.max(axis=0) - corner + 2, np.uint8)
    alone[tuple((voxel_zyx - corner).T)] = 1
    affine = mask.affine.copy()
    affine[:3, 3] = to_patient(mask, corner)

    sections = np.unique(line.section_at(along_mm))
    rays = line.rays(sections, _RAYS)
    reach_mm = np.arange(0, _RAY_LENGTH_MM, _RAY_STEP_MM)[:, None, None, None]
    points_mm = line.points_mm[sections] + reach_mm * rays  # [step, ray, section, 3]
    share = np.nan_to_num(sample(Volume(alone, affine), points_mm))
    starts = np.diff((share > 0).astype(np.int8), axis=0, prepend=0) > 0
    runs_mm = (share * (starts.cumsum(axis=0) == 1)).sum(axis=0) * _RAY_STEP_MM
    # Neighbouring rays are averaged, or the longest would be the one that best catches the steps.
    return float((runs_mm + np.roll(runs_mm, 1, axis=0) + np.roll(runs_mm, -1, axis=0)).max() / 3)
