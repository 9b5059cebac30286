"""A scan as a model's channels, from files or SimpleITK images. Needs no torch."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from model.card import ModelCard
from model.errors import Refused
from model.scans.read import read_scan
from model.scans.regrid import check_affine, same_grid
from model.scans.scan import Scan, ScanFile
from model.scans.values import fill_non_finite, rescale
from model.scans.volume import Volume

if TYPE_CHECKING:
    import SimpleITK as sitk

Source: TypeAlias = "str | PathLike[str] | ScanFile | sitk.Image"


def load_scan(scan: "Source | Sequence[Source]", card: ModelCard, series: str | None) -> Scan:
    """Files are matched to the card's channels by name, and images by their order."""
    sources = list(scan) if isinstance(scan, Sequence) and not isinstance(scan, str) else [scan]
    files = [source for source in sources if isinstance(source, str | PathLike | ScanFile)]
    if len(files) < len(sources):
        return _from_images(sources, card)
    return read_scan(
        [file if isinstance(file, ScanFile) else Path(file).expanduser() for file in files],
        series=series,
        channels=card.channel_names,
        modality=card.channels[0].modality,
    )


def _from_images(images: Sequence[object], card: ModelCard) -> Scan:
    import SimpleITK as sitk

    from model.scans.itk import from_image

    if not all(isinstance(image, sitk.Image) for image in images):
        raise Refused("A scan must be given as paths or as SimpleITK images, which have a spacing.")
    if len(images) != len(card.channels):
        names = ", ".join(card.channel_names)
        raise Refused(f"This model needs one image for each of: {names}; it got {len(images)}.")
    volumes: list[Volume] = []
    warnings: list[str] = []
    for image, channel in zip(images, card.channels, strict=True):
        raw = from_image(cast("sitk.Image", image))
        check_affine(raw.affine)
        volume = same_grid(Volume(rescale(raw.voxels), raw.affine), (volumes or [raw])[0])
        if volume is None:
            raise Refused(f"The image for '{channel.name}' is not on the first image's grid.")
        warnings += fill_non_finite(volume.voxels, channel.modality)
        volumes.append(volume)
    return Scan(tuple(volumes), warnings=tuple(warnings))
