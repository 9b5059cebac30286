"""Reading a mask, and placing it on its scan by position in the patient."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.errors import Refused
from model.scans.damage import refusing_damage
from model.scans.files.sources import open_sources
from model.scans.formats.header import VOLUME_KINDS, read_header
from model.scans.regrid import nearest_onto, same_grid
from model.scans.segments import flatten, segments_in
from model.scans.volume import Volume

# A brush may stray past the edge of a scan; more than this is a mask for some other scan.
_MAX_FRACTION_OUTSIDE = 0.05


def read_labels(
    path: Path, onto: Volume | None = None, names: Mapping[int, str] | None = None
) -> Volume:
    """A mask as uint8 (uint16 for values past 255), on the grid of `onto` if that is given.

    `names` maps label values to names, by which the segments of a .seg.nrrd are matched.
    Any other file keeps its own values.
    """
    with open_sources([path]) as entries:
        files = [entry for entry in entries if entry.kind in VOLUME_KINDS]
        if len(files) != 1:
            raise Refused("A mask must be one NIfTI, NRRD or MetaImage file.")
        image = read_header(files[0], entries)
        with refusing_damage("The mask's list of segments"):
            if segments := segments_in(image.fields):
                voxels = flatten(image.read(), segments, names)
            elif image.volumes == 1:
                voxels = _whole_numbers(image.read()[0])
            else:
                raise Refused(f"The mask is 4D, with {image.volumes} volumes; one is needed.")
    labels = Volume(voxels, image.affine)
    if onto is None:
        return labels
    if reoriented := same_grid(labels, onto):
        return Volume(np.ascontiguousarray(reoriented.voxels), onto.affine)
    _check_overlap(labels, onto)
    return nearest_onto(labels, onto)


def _whole_numbers(voxels: NDArray[Any]) -> NDArray[Any]:
    if voxels.dtype == np.uint8:
        return voxels
    low, high = float(voxels.min()), float(voxels.max())
    if not -0.01 < low <= high < 2**16 - 0.5:
        raise Refused(f"The mask's values run from {low:g} to {high:g}, so they are not labels.")
    dtype = np.min_scalar_type(round(high))
    if voxels.dtype.kind != "f":
        return voxels.astype(dtype)
    labels = np.empty(voxels.shape, dtype)
    for plane, whole in zip(voxels, labels, strict=True):
        whole[:] = np.rint(plane)
        if np.abs(plane - whole).max() > 0.01:  # nibabel's automatic scaling leaves 1.0000001
            raise Refused("The mask holds fractions, so its values are not labels.")
    return labels


def _check_overlap(labels: Volume, onto: Volume) -> None:
    relative = np.linalg.inv(onto.affine) @ labels.affine
    sizes = np.array(onto.voxels.shape[::-1])
    total = outside = 0
    for z in np.flatnonzero(labels.voxels.any(axis=(1, 2))):
        y, x = np.nonzero(labels.voxels[z])
        index = np.outer(x, relative[:3, 0]) + np.outer(y, relative[:3, 1])
        index += z * relative[:3, 2] + relative[:3, 3]
        outside += int(((index < -0.5) | (index > sizes - 0.5)).any(axis=1).sum())
        total += len(x)
    if outside > _MAX_FRACTION_OUTSIDE * total:
        raise Refused(
            f"The mask does not overlap its scan: {outside / total:.0%} of what is labelled "
            "lies outside it."
        )
