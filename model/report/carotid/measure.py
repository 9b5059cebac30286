"""A vessel and plaque mask, with its scan on the same grid, to the carotid report."""

import numpy as np
from nibabel.affines import apply_affine

from model.report.carotid.anatomy.locate import NoCarotid, locate_carotids
from model.report.carotid.centreline.voxel_graph import LUMEN, PLAQUE
from model.report.carotid.measure_side import Course, measure_side, trace
from model.report.carotid.schema import DEFINITIONS, CarotidReport, Side
from model.scans.points import Ints
from model.scans.volume import Volume

_COARSE_ABOVE_MM = 1.5
_OPPOSITE = {"left": "right", "right": "left"}
_NOT_FOUND = "No carotid was found on this side."
_SIDE_UNKNOWN = (
    "One carotid was found, but the scan does not show which side it is on; its values are under "
    "unknown_side."
)


def measure_carotid(mask: Volume, scan: Volume) -> CarotidReport:
    try:
        carotids = locate_carotids(mask, scan)
    except NoCarotid as reason:
        lumen_ml, plaque_ml = (
            round(np.count_nonzero(mask.voxels == label) * mask.voxel_ml, 4)
            for label in (LUMEN, PLAQUE)
        )
        return CarotidReport(
            definitions=DEFINITIONS,
            null_reasons=dict.fromkeys(_OPPOSITE, str(reason)),
            other_lumen_volume_ml=lumen_ml,
            other_plaque_volume_ml=plaque_ml,
            warnings=[str(reason)],
        )
    courses = {side: trace(carotids, side) for side in carotids.by_side}
    distal_mm = {_OPPOSITE.get(side): c.narrowing.reference_mm for side, c in courses.items()}
    sides = {
        side: measure_side(carotids, scan, side, course, distal_mm.get(side))
        for side, course in courses.items()
    }
    lumen, plaque = zip(*map(carotids.voxels_of, sides), strict=True)
    absent = _SIDE_UNKNOWN if "unknown_side" in sides else _NOT_FOUND
    return CarotidReport(
        definitions=DEFINITIONS,
        left=sides.get("left"),
        right=sides.get("right"),
        unknown_side=sides.get("unknown_side"),
        null_reasons={side: absent for side in _OPPOSITE if side not in sides},
        other_lumen_volume_ml=round((~np.any(lumen, axis=0)).sum() * mask.voxel_ml, 4),
        other_plaque_volume_ml=round((~np.any(plaque, axis=0)).sum() * mask.voxel_ml, 4),
        warnings=carotids.warnings + _warnings(mask, sides, courses),
    )


def split_sides(mask: Volume, scan: Volume) -> dict[str, Ints]:
    """The voxels behind each side's volumes, as C-order flat indices; "other" has the rest."""
    labelled = np.flatnonzero(mask.voxels != 0)
    try:
        carotids = locate_carotids(mask, scan)
    except NoCarotid:
        return {"other": labelled}
    split = {}
    for side in carotids.by_side:
        lumen, plaque = carotids.voxels_of(side)
        voxel_zyx = np.concatenate(
            [carotids.lumen.voxel_zyx[lumen], carotids.plaque.voxel_zyx[plaque]]
        )
        split[side] = np.ravel_multi_index(tuple(voxel_zyx.T), mask.voxels.shape)
    others = np.setdiff1d(labelled, np.concatenate(list(split.values())), assume_unique=True)
    return split | {"other": others}


def voxels_by_side(report: CarotidReport, mask: Volume, scan: Volume) -> dict[str, Ints]:
    """As `split_sides`, under the names of a stored report, which may be of other definitions."""
    traced = split_sides(mask, scan)
    parts = {"other": traced.pop("other")}
    for name, side in report.sides.items():
        index_xyz = apply_affine(np.linalg.inv(mask.affine), side.profile.position_lps_mm)
        on_line = np.ravel_multi_index(
            tuple(np.rint(index_xyz).astype(np.intp).T[::-1]), mask.voxels.shape, mode="clip"
        )
        hits = {part: np.isin(on_line, voxels).sum() for part, voxels in traced.items()}
        best = max(hits, key=hits.__getitem__, default=None)
        parts[name] = traced.pop(best) if best and hits[best] else np.empty(0, np.intp)
    return parts | {"other": np.concatenate([parts["other"], *traced.values()])}


def _warnings(mask: Volume, sides: dict[str, Side], courses: dict[str, Course]) -> list[str]:
    warnings = [_SIDE_UNKNOWN] if "unknown_side" in sides else []
    for name, side in sides.items():
        which = f"the {name}" if name in _OPPOSITE else "the"
        warnings += [doubt.format(f"{which} carotid") for doubt in courses[name].doubts]
        if side.possible_near_occlusion:
            warnings.append(f"Possible near-occlusion of {which} internal carotid.")
    if (coarsest_mm := max(mask.spacing_zyx_mm)) > _COARSE_ABOVE_MM:
        warnings.append(f"Voxels of {coarsest_mm:.1f} mm can hide a short carotid stenosis.")
    return warnings
