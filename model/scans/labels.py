"""The one reader of masks, for training, evaluation and measuring."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np

from model.cases.names import structure_names
from model.errors import Refused
from model.labels import LabelScheme
from model.scans.damage import refusing_damage
from model.scans.files.entry import Entry
from model.scans.files.sources import open_sources
from model.scans.formats.header import VOLUME_KINDS, read_header
from model.scans.formats.image import ImageFile
from model.scans.masks.nrrd import segments_in
from model.scans.masks.placing import check_axes, place
from model.scans.masks.segments import NeedsGrid, Segment, flatten
from model.scans.masks.values import label_values
from model.scans.regrid import same_grid
from model.scans.scan import Scan
from model.scans.volume import Volume

# One file, folder or archive, or else a binary mask for each structure, by the structure's name.
MaskFiles = Path | Mapping[str, Path]


def read_labels(
    path: MaskFiles,
    onto: Volume | Scan | None = None,
    names: Mapping[int, str] | LabelScheme | None = None,
) -> Volume:
    """A mask as uint8 (uint16 for values past 255), on the grid of `onto` if that is given.

    `names` maps label values to names. Segments, and files that hold one structure each, are
    matched by those. A plain mask keeps its own values, except that a lone 255 is 1.
    """
    scheme = names if isinstance(names, LabelScheme) else LabelScheme(dict(names or {}))
    grid = onto.volume if isinstance(onto, Scan) else onto
    with _opened(path, onto, scheme) as mask, refusing_damage("The mask"):
        if isinstance(mask, ImageFile):
            labels = _read_plain(mask, scheme)
        elif mask:
            labels = flatten(mask, scheme)
        elif grid:
            labels = Volume(np.zeros(grid.voxels.shape, np.uint8), grid.affine)
        else:
            raise NeedsGrid("The mask has no segments, so it needs its scan.")
    placed = place(labels, grid) if grid else labels
    if isinstance(onto, Scan) and isinstance(mask, ImageFile):
        check_axes(placed, onto.volume)
    return placed


def read_voxels(path: Path) -> Volume:
    """A volume that this program wrote, exactly as it is stored."""
    with open_sources([path]) as entries:
        image = read_header(entries[0], entries)
        return Volume(image.read()[0], image.affine)


def segment_names(path: MaskFiles) -> list[str] | None:
    """From the headers alone; None for a plain mask."""
    with _opened(path, None, LabelScheme()) as mask:
        return None if isinstance(mask, ImageFile) else [segment.name for segment in mask]


@contextmanager
def _opened(
    path: MaskFiles, onto: Volume | Scan | None, scheme: LabelScheme
) -> Iterator[ImageFile | Sequence[Segment]]:
    grid, source = (onto.volume, onto.dicom) if isinstance(onto, Scan) else (onto, None)
    if isinstance(path, Mapping):
        yield _structures({name: partial(read_labels, file) for name, file in path.items()}, grid)
        return
    with open_sources([path]) as entries:
        files = [entry for entry in entries if entry.kind in VOLUME_KINDS]
        if not files and (found := _dicom_masks(entries)):
            from model.scans.masks.dicom import dicom_segments

            with refusing_damage("The DICOM mask"):
                mask: ImageFile | list[Segment] = [
                    segment for entry in found for segment in dicom_segments(entry, grid, source)
                ]
        elif not files:
            raise Refused("A mask must be NIfTI, NRRD, MetaImage, DICOM SEG or RTSTRUCT.")
        else:
            images = [read_header(file, entries) for file in files]
            with refusing_damage("The mask's list of segments"):
                segments = segments_in(images[0]) if len(images) == 1 else []
            names = structure_names([file.name for file in files], path.name)
            if segments:
                mask = segments
            elif len(images) > 1 or (path.is_dir() and scheme.value_named(names[0])):
                read = [partial(_read_plain, image, LabelScheme()) for image in images]
                if len(set(names)) < len(names):
                    raise Refused("The mask's files must each be named after their structure.")
                mask = _structures(dict(zip(names, read, strict=True)), grid)
            else:
                mask = images[0]
        yield mask


def _dicom_masks(entries: Sequence[Entry]) -> list[Entry]:
    if not any(entry.kind == "dicom" for entry in entries):
        return []
    from model.cases.dicom import is_dicom_mask

    found = list(filter(is_dicom_mask, entries))
    if len(found) > 1:
        raise Refused(f"There are {len(found)} DICOM masks in it; name the one to use.")
    return found


def _read_plain(image: ImageFile, scheme: LabelScheme) -> Volume:
    if image.volumes != 1:
        raise Refused(f"The mask is 4D, with {image.volumes} volumes; one is needed.")
    step = abs(image.slope) if image.dtype.kind in "iu" else 0
    return Volume(label_values(image.read()[0], scheme.values, step), image.affine)


def _structures(readers: Mapping[str, "partial[Volume]"], onto: Volume | None) -> list[Segment]:
    first_grid = cache(next(iter(readers.values())))

    def draw(name: str) -> Volume:
        mask = readers[name]()
        inside = Volume(mask.voxels != 0, mask.affine)
        if np.ptp(values := mask.voxels[inside.voxels]) if inside.voxels.any() else 0:
            count = len(np.unique(values))
            raise Refused(
                f"The file for {name!r} holds {count} labels, so it is not one structure."
            )
        if onto:
            placed = place(Volume(inside.voxels.view(np.uint8), mask.affine), onto)
            return Volume(placed.voxels.view(bool), onto.affine)
        if aligned := same_grid(inside, first_grid()):
            return aligned
        raise NeedsGrid("The structures' files lie on different grids, so they need their scan.")

    return [Segment(name, None, partial(draw, name)) for name in readers]
