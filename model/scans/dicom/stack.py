"""A series to a scan: sorting its slices, decoding them and putting them on a grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.errors import Refused
from model.scans.damage import refusing_damage
from model.scans.dicom import tags
from model.scans.dicom.file import Slice
from model.scans.dicom.pixels import frame_reader, read_values
from model.scans.dicom.slice_geometry import Grid, assemble, plan_grid
from model.scans.limits import check_voxels
from model.scans.scan import DicomSource, Scan, SourceSlice
from model.scans.volume import Volume

SAME_PLACE_MM = 0.02
MIN_POSITIONS = 3  # of a series


def by_position(slices: Sequence[Slice]) -> list[list[Slice]]:
    """The slices at each position, in order along their normal."""
    heights_mm = np.array([image.position_lps_mm for image in slices]) @ slices[0].normal
    places: list[list[Slice]] = []
    last_mm = -np.inf
    for index in np.argsort(heights_mm, kind="stable"):
        if heights_mm[index] - last_mm > SAME_PLACE_MM:
            places.append([])
            last_mm = heights_mm[index]
        places[-1].append(slices[index])
    return places


def load_series(places: list[list[Slice]], number: int | None, description: str) -> Scan:
    slices = [place[0] for place in places]
    first = slices[0]
    check_voxels((len(slices), *first.file.shape))
    grid = plan_grid(slices, first.file.shape)
    whole = all(float(n).is_integer() for image in slices for n in (image.slope, image.intercept))
    modality = tags.code(first.header, "Modality") or None
    with refusing_damage("A DICOM image"):
        try:
            voxels, warnings = _decode(places, grid, np.int16 if whole else np.float32, modality)
        except OverflowError:
            voxels = None  # tried again outside this block, once the first array is freed
        if voxels is None:
            voxels, warnings = _decode(places, grid, np.float32, modality)

    resampled = grid.corners_zyx is not None
    sources = tuple(
        SourceSlice(s.source, s.frame, s.position_lps_mm, s.orientation, s.spacing_mm)
        for s in slices
    )
    return Scan(
        (Volume(voxels, grid.affine),),
        "dicom",
        modality,
        (*warnings, *_cautions(first), *grid.warnings),
        dicom=DicomSource(
            sources, first.file.shape, resampled, number, description, *_meaning(first)
        ),
    )


def _decode(
    places: list[list[Slice]], grid: Grid, dtype: type, modality: str | None
) -> tuple[NDArray[Any], list[str]]:
    """Raises OverflowError if the values do not fit `dtype`."""
    files = dict.fromkeys(image.file for place in places for image in place)
    readers = {file: frame_reader(file) for file in files}
    padded = [False] * len(places)

    def decode(z: int) -> NDArray[Any]:
        image, *copies = places[z]
        values, padded[z] = read_values(image, readers[image.file])
        if not np.can_cast(values.dtype, dtype):
            raise OverflowError
        for copy in copies:
            if not np.array_equal(read_values(copy, readers[copy.file])[0], values):
                raise Refused(
                    "The series holds different images at the same position, so it has several "
                    "phases, echoes or time points; export one of them."
                )
        return values

    voxels = assemble(decode, grid, dtype, modality)
    warnings = []
    if duplicates := sum(map(len, places)) - len(places):
        warnings.append(f"Skipped {duplicates} duplicate slice(s).")
    if any(padded):
        warnings.append("Padding outside the field of view was set to air.")
    return voxels, warnings


def _meaning(image: Slice) -> tuple[str, str]:
    """Its image type, and the unit of its values."""
    header = image.header
    groups = [image.groups or header, *tags.items(header, "SharedFunctionalGroupsSequence")]
    rescales = (one for g in groups for one in tags.items(g, "PixelValueTransformationSequence"))
    units = (tags.code(place, "RescaleType") for place in (*rescales, header))
    return tags.code(header, "ImageType"), next(filter(None, units), "")[:16]


def _cautions(image: Slice) -> list[str]:
    header = image.header
    if "ModalityLUTSequence" in header:
        raise Refused("The DICOM images need a modality lookup table, which is not supported.")
    cautions = {
        "The images were compressed with loss, so their values are not exact.": (
            tags.code(header, "LossyImageCompression") == "01"
        ),
        "The images are marked MONOCHROME1, which is for display; values were not inverted.": (
            tags.code(header, "PhotometricInterpretation") == "MONOCHROME1"
        ),
        "The CT images have no rescale intercept, so their values may not be HU.": (
            tags.code(header, "Modality") == "CT"
            and "PerFrameFunctionalGroupsSequence" not in header
            and not tags.code(header, "RescaleIntercept")
        ),
    }
    return [caution for caution, applies in cautions.items() if applies]
