"""NIfTI 1 and 2 headers, in one file or as a .hdr and .img pair."""

import math
from collections.abc import Sequence

import nibabel
import numpy as np
from numpy.typing import NDArray

from model.errors import Refused
from model.scans.files.entry import HEAD_BYTES, Entry, identify, nifti_version
from model.scans.formats.image import ImageFile, check_sizes, companion, no_orientation
from model.scans.limits import check_unpacked
from model.scans.orientation import RAS_TO_LPS

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metre and micron; any other code is taken as mm


def parse(entry: Entry, entries: Sequence[Entry]) -> ImageFile:
    with entry.content() as stream:
        head = stream.read(HEAD_BYTES)
    kind = nibabel.Nifti1Header if nifti_version(head) == 1 else nibabel.Nifti2Header
    if len(head) < kind.sizeof_hdr:
        raise EOFError
    header = kind(head[: kind.sizeof_hdr], check=False)
    magic = header["magic"].item()
    if magic not in (kind.single_magic, kind.pair_magic):
        raise no_orientation("it is an Analyze file, not NIfTI")
    sizes = tuple(map(int, header.get_data_shape()))
    check_sizes(sizes)
    dtype = header.get_data_dtype()
    if dtype.kind not in "iuf":
        raise Refused("The scan holds colour or complex voxels, and plain numbers are needed.")

    data, offset = entry, max(header.get_data_offset(), kind.single_vox_offset)
    if magic == kind.pair_magic:
        stem = entry.name.name.removesuffix(".gz").rpartition(".")[0]
        data = identify(companion(entry, [f"{stem}.img", f"{stem}.IMG", f"{stem}.img.gz"], entries))
        offset = max(header.get_data_offset(), 0)
    check_unpacked(offset)
    slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    scaled = slope != 0 and math.isfinite(slope)
    affine, warnings = _affine(header)
    return ImageFile(
        "nifti",
        sizes,
        dtype,
        affine,
        data,
        offset,
        slope=slope if scaled else 1,
        intercept=intercept if scaled and math.isfinite(intercept) else 0,
        warnings=warnings,
        nifti_header=header,
    )


def _affine(header: nibabel.Nifti1Header) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    # As the standard's own reader does: qfac is 1 unless negative, and spacings have no sign.
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    header["pixdim"][1:4] = np.abs(header["pixdim"][1:4])
    has_sform, has_qform = header["sform_code"] > 0, header["qform_code"] > 0
    if not (has_sform or has_qform):
        raise no_orientation("its sform and qform codes are both 0")
    affine = RAS_TO_LPS @ (header.get_sform() if has_sform else header.get_qform())
    warnings = []
    if has_sform and has_qform and _forms_disagree(header):
        warnings.append("The header's sform and qform disagree; the sform was used.")
    if mm_per_unit := _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7):
        affine[:3] *= mm_per_unit
        unit = "metres" if mm_per_unit > 1 else "microns"
        warnings.append(f"Distances were converted from {unit} to millimetres.")
    return affine, tuple(warnings)


def _forms_disagree(header: nibabel.Nifti1Header) -> bool:
    sform = header.get_sform()
    try:
        return not np.allclose(header.get_qform(), sform, atol=0.05 * np.abs(sform[:3, :3]).max())
    except ValueError:  # the quaternion is no rotation
        return True
