"""What a `Segmenter` is given, made usable: a device's name, a model's weights, a scan."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from model.card import ModelCard
from model.errors import Refused
from model.folder import WEIGHTS_FILE, ModelFolder
from model.network import BiSegMamba
from model.scans.geometry import check_affine, same_grid
from model.scans.read import read_scan
from model.scans.scan import Scan, ScanFile
from model.scans.values import fill_non_finite, rescale
from model.scans.volume import Volume

if TYPE_CHECKING:
    import SimpleITK as sitk

Source: TypeAlias = "str | PathLike[str] | ScanFile | sitk.Image"


def choose_device(name: str | torch.device | None) -> torch.device:
    """Without a name: the GPU if there is one."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    known = ["cpu", *(["cuda"] if gpus else []), *gpus]
    if str(name) not in known:
        raise Refused(f"There is no device '{name}' here (available: {', '.join(known)}).")
    return torch.device(str(name))


def load_network(folder: ModelFolder) -> BiSegMamba:
    """In eval mode and float32, whatever precision the weights were saved in."""
    with torch.random.fork_rng(devices=[]):  # the caller's random numbers are not ours to draw
        network = BiSegMamba(folder.card.network)
    try:
        network.load_state_dict(load_file(folder.path / WEIGHTS_FILE))
    except (SafetensorError, RuntimeError, OSError) as error:
        raise Refused(
            f"The weights of model '{folder.name}' are damaged or do not fit its model.json."
        ) from error
    return network.eval().requires_grad_(False)


def load_scan(scan: "Source | Sequence[Source]", card: ModelCard, series: str | None) -> Scan:
    """Files are matched to the card's channels by name, and images by their order."""
    sources = list(scan) if isinstance(scan, Sequence) and not isinstance(scan, str) else [scan]
    modality = card.channels[0].modality
    files = [source for source in sources if isinstance(source, str | PathLike | ScanFile)]
    if len(files) < len(sources):
        return _from_images(sources, card)
    return read_scan(
        [file if isinstance(file, ScanFile) else Path(file).expanduser() for file in files],
        series=series,
        channels=[channel.name for channel in card.channels],
        modality=modality,
    )


def _from_images(images: Sequence[object], card: ModelCard) -> Scan:
    import SimpleITK as sitk

    from model.scans.itk import from_image

    if not all(isinstance(image, sitk.Image) for image in images):
        raise Refused("A scan must be given as paths or as SimpleITK images, which have a spacing.")
    if len(images) != len(card.channels):
        names = ", ".join(channel.name for channel in card.channels)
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
