"""What the scan's Hounsfield units say of the plaque, and of the fat around the vessel.

Limits with no source beside them are ours, set on the blurred shapes of
tests/model/report/carotid/test_attenuation.py.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import ndtr, ndtri

from model.report.carotid.centreline.line import directions
from model.report.carotid.centreline.voxel_graph import FACES, LUMEN, next_to
from model.report.carotid.course import Course, Withheld
from model.report.carotid.schema import CALCIFIED_ABOVE_HU, LOW_ATTENUATION_BELOW_HU
from model.scans.points import Flags, Floats, Ints, robust_sd, sample
from model.scans.volume import Volume

_ARTERIAL_HU = (100, 1000)
_SOFT_PLAQUE_HU = 60  # between a lipid core's 48 and fibrous tissue's 93 (Saba, AJNR 2018)
_USUAL_BLUR_MM = 0.5  # as the SD of a Gaussian, where no edge shows the scan's own
_BLUR_LIMITS_MM = (0.25, 1.3)
_LEAST_BLUR_VOXELS = 0.4  # across thick slices, which blur more than the wall shows
_CORE_PERCENTILE = 75  # of how deep in the lumen a voxel lies
_QUARTILES_APART = 1.349  # in SDs
_EDGE_PROFILE_MM = np.arange(-2, 2.6, 0.25)  # outwards from the wall
_EDGE_SECTIONS = 40
_MASK_ERROR_MM = 0.35  # by which a mask's lumen may stop short of the true one
_NOISE_SDS = 2.5  # by which a deposit must stand out
_EDGE_SHARE = 0.4  # a flat edge lies at a half, but blur draws a rounded one inwards
_PEAK_WITHIN_SDS = 3  # of the blur

_FAT_HU = (-190, -30)  # the usual range for the fat attenuation index
_FAT_FROM_WALL_MM = (1, 5)  # clear of the wall and its blur
_FAT_ALONG_MM = 5  # on each side of the lesion's worst section
_FAT_WITHOUT_LESION_MM = 10  # above the bifurcation, in the bulb
_FAT_RAYS = 36
_FAT_REACH_MM = np.arange(0.25, 15, 0.5)
_LEAST_FAT_SHARE = 0.03  # of the shell

NOT_HOUNSFIELD = "The lumen's values are not those of a CT angiogram in Hounsfield units."
_NO_FAT = "There is too little fat around the vessel."


@dataclass(frozen=True, eq=False)
class Composition:
    """For each of a course's plaque voxels."""

    calcified: Flags
    low_attenuation: Flags


def is_hounsfield(course: Course, scan: Volume) -> bool:
    return bool(_ARTERIAL_HU[0] <= np.median(_at(scan, course.lumen_zyx)) <= _ARTERIAL_HU[1])


def find_composition(course: Course, scan: Volume) -> Composition:
    hu, voxel_zyx = _at(scan, course.plaque_zyx), course.plaque_zyx
    clear = np.all([next_to(course.mask, voxel_zyx, step) != LUMEN for step in FACES], axis=0)
    calcified = np.zeros(len(hu), bool)
    if len(bright := np.unique(course.plaque_piece[hu > CALCIFIED_ABOVE_HU])):
        blur_mm = _blur_mm(course, scan)
        for piece in bright:
            own = course.plaque_piece == piece
            calcified[own] = _calcium(course.mask, scan, voxel_zyx[own], blur_mm)
    return Composition(calcified, clear & (hu < LOW_ATTENUATION_BELOW_HU))


def perivascular_fat_hu(course: Course, scan: Volume, worst: int | None) -> float | Withheld:
    """The mean of the fat in a shell around that section, or around the bulb."""
    main = course.main
    at_mm = _FAT_WITHOUT_LESION_MM if worst is None else main.distance_mm[worst]
    sections = np.flatnonzero(abs(main.distance_mm - at_mm) <= _FAT_ALONG_MM)
    within_mm = directions(_FAT_RAYS)[:, None] * _FAT_REACH_MM[:, None]
    centres_mm = main.vessel.outline.centre_mm[sections, None, None]
    points_mm = main.line.in_space(sections, centres_mm + within_mm)  # [section, ray, step, 3]
    labelled = sample(course.mask, points_mm, 0) > 0
    beyond_mm = _FAT_REACH_MM - _FAT_REACH_MM[labelled.argmin(axis=2), None]
    shell = (beyond_mm >= _FAT_FROM_WALL_MM[0]) & (beyond_mm <= _FAT_FROM_WALL_MM[1]) & ~labelled
    hu = sample(scan, points_mm[shell], 0)
    weight = np.broadcast_to(_FAT_REACH_MM, shell.shape)[shell]  # rays fan out
    fat = (hu >= _FAT_HU[0]) & (hu <= _FAT_HU[1])
    if weight[fat].sum() <= _LEAST_FAT_SHARE * weight.sum():
        return Withheld(_NO_FAT)
    return float(np.average(hu[fat], weights=weight[fat]))


def _at(scan: Volume, voxel_zyx: Ints) -> Floats:
    return scan.voxels[tuple(voxel_zyx.T)].astype(np.float32)


def _blur_mm(course: Course, scan: Volume) -> float:
    """The scan's blur as an SD, from how fast the lumen fades at a wall without plaque."""
    vessel = course.main.vessel
    healthy = np.flatnonzero(np.isfinite(vessel.diameter_mm) & ~course.has_plaque)
    if not len(healthy):
        return _USUAL_BLUR_MM
    sections = healthy[:: len(healthy) // _EDGE_SECTIONS + 1]
    centre_mm = vessel.outline.centre_mm[sections, None, None]
    radius_mm = vessel.outline.calipers_mm[sections, :, None] - centre_mm
    outward = radius_mm / np.linalg.norm(radius_mm, axis=-1, keepdims=True)
    within_mm = centre_mm + radius_mm + _EDGE_PROFILE_MM[:, None] * outward
    hu = np.nan_to_num(sample(scan, vessel.line.in_space(sections, within_mm)))
    profile = np.minimum.accumulate(np.median(hu, axis=(0, 1)))[::-1]
    levels = profile[0] + np.array([0.25, 0.75]) * np.ptp(profile)
    outer_mm, inner_mm = np.interp(levels, profile, _EDGE_PROFILE_MM[::-1])
    return float(np.clip((outer_mm - inner_mm) / _QUARTILES_APART, *_BLUR_LIMITS_MM))


def _calcium(mask: Volume, scan: Volume, voxel_zyx: Ints, blur_mm: float) -> Flags:
    """Which voxels of one plaque are calcium.

    Contrast blurs into the plaque and calcium blooms, so no one threshold will do. A deposit must
    be brighter than the lumen's blur can explain. It then ends where it has faded to a share of its
    own peak.
    """
    spacing_mm = np.array(mask.spacing_zyx_mm)
    sigmas = np.maximum(blur_mm / spacing_mm, _LEAST_BLUR_VOXELS)
    reach = np.ceil(_PEAK_WITHIN_SDS * sigmas).astype(int)
    corner = (voxel_zyx.min(axis=0) - reach - 2).clip(0)
    box = tuple(map(slice, corner, voxel_zyx.max(axis=0) + reach + 3))
    own, hu, lumen = tuple((voxel_zyx - corner).T), scan.voxels[box], mask.voxels[box] == LUMEN
    if not lumen.any():
        lumen_hu, noise_hu, share = _SOFT_PLAQUE_HU, 0.0, np.zeros(lumen.shape, np.float32)
    else:
        share = ndimage.gaussian_filter(lumen.astype(np.float32), sigmas)
        core = share >= np.percentile(share[lumen], _CORE_PERCENTILE)
        undiluted = _SOFT_PLAQUE_HU + (hu[core] - _SOFT_PLAQUE_HU) / share[core]
        lumen_hu = np.median(undiluted)
        noise_hu = robust_sd(undiluted)
    contrast_hu = max(lumen_hu - _SOFT_PLAQUE_HU, 0)
    # The most that the lumen could give a voxel, were its wall a little further out.
    most = ndtr(ndtri(share[own]) + _MASK_ERROR_MM / blur_mm)
    certain = np.zeros(lumen.shape, bool)
    certain[own] = hu[own] > CALCIFIED_ABOVE_HU + contrast_hu * most + _NOISE_SDS * noise_hu
    if not certain.any():
        return certain[own]
    unmixed = np.full(lumen.shape, _SOFT_PLAQUE_HU, np.float32)
    unmixed[own] = hu[own] - contrast_hu * share[own]
    peak_hu = ndimage.maximum_filter(np.where(certain, unmixed, 0), 2 * reach + 1)
    edge_hu = _SOFT_PLAQUE_HU + _EDGE_SHARE * (peak_hu - _SOFT_PLAQUE_HU)
    return ((peak_hu > 0) & (unmixed > edge_hu.clip(min=CALCIFIED_ABOVE_HU)))[own]
