"""A vessel and plaque mask, with its scan on the same grid, to the carotid report."""

import numpy as np
from nibabel.affines import apply_affine

from model.report.carotid.anatomy.locate import Carotids, locate_carotids
from model.report.carotid.centreline.lumen import NoVessels
from model.report.carotid.centreline.voxel_graph import LUMEN, PLAQUE
from model.report.carotid.course import Course, find_narrowing, trace_course
from model.report.carotid.measure_side import measure_side, reference_diameter_mm
from model.report.carotid.schema import DEFINITIONS, CarotidReport, Side
from model.report.carotid.stenosis import Narrowing, tighter_lesion_mm
from model.scans.points import Ints
from model.scans.volume import Volume

_COARSE_ABOVE_MM = 1.5  # ours: about the throat of a 70 % stenosis
_OPPOSITE = {"left": "right", "right": "left"}
_NOT_FOUND = "No carotid was found on this side."
_SIDE_UNKNOWN = (
    "One carotid was found, but the scan does not show which side it is on; its values are under "
    "unknown_side."
)


def measure_carotid(mask: Volume, scan: Volume) -> CarotidReport:
    try:
        carotids = locate_carotids(mask, scan)
    except NoVessels as reason:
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
    courses = {side: trace_course(carotids, side) for side in carotids.by_side}
    traced = {side: (course, find_narrowing(course)) for side, course in courses.items()}
    return measure_traced(carotids, traced, scan)


def measure_traced(
    carotids: Carotids, traced: dict[str, tuple[Course, Narrowing]], scan: Volume
) -> CarotidReport:
    mask = carotids.lumen.mask
    distal_mm = {_OPPOSITE.get(side): reference_diameter_mm(*each) for side, each in traced.items()}
    sides = {side: measure_side(*each, scan, distal_mm.get(side)) for side, each in traced.items()}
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
        warnings=_warnings(mask, sides, traced),
    )


def split_sides(mask: Volume, scan: Volume) -> dict[str, Ints]:
    """The voxels behind each side's volumes, as C-order flat indices; "other" has the rest."""
    labelled = np.flatnonzero(mask.voxels != 0)
    try:
        carotids = locate_carotids(mask, scan)
    except NoVessels:
        return {"other": labelled}
    split = {}
    for side in carotids.by_side:
        lumen, plaque = carotids.voxels_of(side)
        voxel_zyx = np.concatenate(
            [carotids.lumen.graph.voxel_zyx[lumen], carotids.plaque.voxel_zyx[plaque]]
        )
        split[side] = np.ravel_multi_index(tuple(voxel_zyx.T), mask.voxels.shape)
    others = np.setdiff1d(labelled, np.concatenate(list(split.values())), assume_unique=True)
    return split | {"other": others}


def voxels_by_side(report: CarotidReport, mask: Volume, scan: Volume) -> dict[str, Ints]:
    """As `split_sides`, under the names of a stored report, which may be of other definitions."""
    traced = split_sides(mask, scan)
    parts = {"other": traced.pop("other")}
    for name, side in report.sides.items():
        line_mm = np.reshape(side.profile.position_lps_mm, (-1, 3))
        index_xyz = apply_affine(np.linalg.inv(mask.affine), line_mm)
        on_line = np.ravel_multi_index(
            tuple(np.rint(index_xyz).astype(np.intp).T[::-1]), mask.voxels.shape, mode="clip"
        )
        hits = {part: np.isin(on_line, voxels).sum() for part, voxels in traced.items()}
        best = max(hits, key=hits.__getitem__, default=None)
        parts[name] = traced.pop(best) if best and hits[best] else np.empty(0, np.intp)
    return parts | {"other": np.concatenate([parts["other"], *traced.values()])}


def _warnings(
    mask: Volume, sides: dict[str, Side], traced: dict[str, tuple[Course, Narrowing]]
) -> list[str]:
    warnings = [_SIDE_UNKNOWN] if "unknown_side" in sides else []
    for name, side in sides.items():
        which = f"the {name}" if name in _OPPOSITE else "the"
        course, narrowing = traced[name]
        if course.contested:
            warnings.append(
                f"The branches of {which} carotid are not plainly told apart: check that the one"
                " measured is the internal."
            )
        main, graded = course.main, narrowing.narrowest if course.external else None
        if graded is not None and (
            at_mm := tighter_lesion_mm(main.vessel, main.distance_mm, graded)
        ):
            warnings.append(
                f"The lumen of {which} carotid is narrower than its reported minimum"
                f" {abs(at_mm):.0f} mm {'above' if at_mm > 0 else 'below'} the bifurcation, outside"
                " the stretch that is graded."
            )
        if side.possible_near_occlusion:
            warnings.append(f"Possible near-occlusion of {which} internal carotid.")
    if (coarsest_mm := max(mask.spacing_zyx_mm)) > _COARSE_ABOVE_MM:
        warnings.append(f"Voxels of {coarsest_mm:.1f} mm can hide a short carotid stenosis.")
    return warnings
