"""Whether a scan is the kind that a model learnt from. Needs no torch."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.card import Channel, ModelCard
from model.errors import Refused
from model.inference.recipe import CtNormalisation, ZScore
from model.scans.hounsfield import LEAST_SPAN_HU, why_not_hounsfield
from model.scans.orientation import reorientation_for
from model.scans.scan import Scan
from model.scans.values import has_air, is_label_map, sparse_sample

# How far past the training data's range a scan may lie before it is worth a warning.
COARSER = 1.25
FINER = 2
EXTENT = 2
CT_DEVIATIONS = 1.5

# The clip ranges that training gives to 8-bit or rescaled scans, and the mean of offset ones.
_RESCALED_RANGE = (-100, 350)
_OFFSET_MEAN = 900


class WrongModality(Refused):
    code = "wrong_modality"


def check_modality(scan: Scan, card: ModelCard) -> None:
    """Only DICOM states a modality; other formats are judged by `unlike_training`."""
    wanted = {channel.modality for channel in card.channels}
    if scan.modality and not wanted & {scan.modality, "unknown"}:
        raise WrongModality(
            f"The scan's modality is {scan.modality}, but this model segments"
            f" {' and '.join(sorted(wanted))}."
        )


def check_values(scan: Scan, card: ModelCard) -> None:
    """A model that learnt from Hounsfield units would turn anything else into wrong figures."""
    parts = zip(scan.volumes, card.channels, card.recipe.normalisation, strict=True)
    for volume, channel, scheme in parts:
        dicom = scan.dicom if volume is scan.volume else None
        if takes_hounsfield(channel, scheme) and (why := why_not_hounsfield(volume.voxels, dicom)):
            raise Refused(f"{why.removesuffix('.')}; use the CT as the scanner reconstructed it.")


def check_not_a_mask(scan: Scan) -> None:
    if all(is_label_map(volume.voxels) for volume in scan.volumes):
        raise Refused("The file holds only a few label values, so it is a mask and not a scan.")


def takes_hounsfield(channel: Channel, scheme: CtNormalisation | ZScore) -> bool:
    """A model that does not say so is judged by the values that it was trained on."""
    if channel.modality != "CT" or channel.hounsfield is not None:
        return bool(channel.hounsfield)
    if not isinstance(scheme, CtNormalisation):
        return False
    rescaled = _RESCALED_RANGE[0] < scheme.low and scheme.high < _RESCALED_RANGE[1]
    return not rescaled and scheme.mean < _OFFSET_MEAN


def unlike_training(
    scan: Scan, card: ModelCard, foreground: NDArray[np.bool_], locator: ModelCard | None = None
) -> list[str]:
    """One sentence for each way in which the scan, or what was segmented in it, stands out."""
    warnings = list(_unlike_geometry(scan, card, locator))
    for volume, channel, scheme in zip(
        scan.volumes, card.channels, card.recipe.normalisation, strict=True
    ):
        modality = "unknown" if channel.hounsfield is False else channel.modality
        warning = _unlike_modality(volume.voxels, modality)
        if not warning and isinstance(scheme, CtNormalisation):
            warning = _unlike_contrast(volume.voxels[foreground], scheme)
        if warning and warning not in warnings:
            warnings.append(warning)
    return warnings


def _unlike_geometry(scan: Scan, card: ModelCard, locator: ModelCard | None) -> Iterator[str]:
    volume, recipe, training = scan.volume, card.recipe, card.training_data
    reorientation = reorientation_for(volume.affine, recipe.orientation)
    spacing = np.take(reorientation.permute(volume.spacing_zyx_mm), recipe.transpose)
    extent = spacing * np.take(reorientation.apply(volume.voxels).shape, recipe.transpose)

    if training.spacing_range_mm:
        finest, coarsest = np.array(training.spacing_range_mm)
        unlike = (spacing > coarsest * COARSER) | (spacing < finest / FINER)
    else:  # an imported model knows only the spacing it works at
        finest = coarsest = np.array(recipe.spacing_mm)
        unlike = spacing > coarsest * COARSER * FINER
    if unlike.any():
        yield (
            f"The scan's voxels are {_sides(spacing)} mm, unlike the training data's"
            f" {_between(finest, coarsest)} mm."
        )
    if training.extent_range_mm:
        smallest, largest = np.array(training.extent_range_mm)
        if locator and locator.training_data.extent_range_mm:  # it deals with the wider field
            largest = np.maximum(largest, locator.training_data.extent_range_mm[1])
        if ((extent > largest * EXTENT) | (extent < smallest / EXTENT)).any():
            yield (
                f"The scan covers {_sides(extent)} mm, unlike the training data's"
                f" {_between(smallest, largest)} mm."
            )


def _unlike_modality(voxels: NDArray[Any], modality: str) -> str | None:
    sample = sparse_sample(voxels)
    low, high = float(sample.min()), float(sample.max())
    if modality == "CT" and (low >= 0 or high - low < LEAST_SPAN_HU):
        return (
            f"The scan's values run from about {low:.4g} to {high:.4g}, which does not look like"
            " the Hounsfield units of the CT scans this model was trained on."
        )
    if modality not in ("CT", "unknown") and has_air(sample):
        return f"The scan looks like a CT, but this model was trained on {modality}."
    return None


def _unlike_contrast(segmented_hu: NDArray[Any], scheme: CtNormalisation) -> str | None:
    """The scheme's mean and deviation are those of the training data's labelled voxels."""
    if not segmented_hu.size:
        return None
    mean = segmented_hu.mean(dtype=np.float64)
    if abs(mean - scheme.mean) <= CT_DEVIATIONS * scheme.sd:
        return None
    return (
        f"The segmented voxels average {mean:.0f} HU, unlike the training data's"
        f" {scheme.mean:.0f} ± {scheme.sd:.0f} HU; check the contrast phase."
    )


def _sides(zyx: Sequence[float] | NDArray[Any]) -> str:
    return " × ".join(f"{float(f'{side:.3g}'):g}" for side in reversed(list(zyx)))


def _between(low: NDArray[Any], high: NDArray[Any]) -> str:
    return " to ".join(dict.fromkeys([_sides(low), _sides(high)]))
