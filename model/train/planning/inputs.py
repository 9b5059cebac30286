"""How a dataset's scans reach the network: their channels, grid and normalisation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from model.card import Channel, Millimetres, ModelCard
from model.cases.names import places_of
from model.errors import Refused
from model.inference.recipe import CtNormalisation, Recipe, coarsest_first, reorder
from model.suitability import takes_hounsfield
from model.train.dataset.fingerprint import Fingerprint, modality_named
from model.train.planning.normalising import normalisation
from model.train.planning.spacing import Geometry, are_oblique_stacks


def plan_channels(
    names: Sequence[str], fingerprints: Sequence[Fingerprint], expected_modality: str
) -> tuple[Channel, ...]:
    """A modality comes from DICOM, else the channel's name, else air at -1000, else the preset."""
    recorded = Counter(one.modality for one in fingerprints).most_common(1)[0][0]
    channels = []
    for index, name in enumerate(names):
        has_air = sum(one.has_air[index] for one in fingerprints) > len(fingerprints) / 2
        told = (recorded if index == 0 else None) or modality_named(name)
        modality = told or ("CT" if has_air else expected_modality)
        plain = 2 * sum(not one.not_hounsfield[index] for one in fingerprints) >= len(fingerprints)
        channels.append(
            Channel(name=name, modality=modality, hounsfield=plain if modality == "CT" else None)
        )
    return tuple(channels)


def plan_recipe(
    fingerprints: Sequence[Fingerprint],
    channels: Sequence[Channel],
    as_stored: bool,
    spacing_zyx_mm: Millimetres | None,
    hurried: bool,
) -> Recipe:
    """All but the window and mirroring, which depend on the rest."""
    as_stored = as_stored or are_oblique_stacks(fingerprints)
    geometry = Geometry.of(fingerprints, "stored" if as_stored else "lps")
    spacing_mm = spacing_zyx_mm or geometry.target_spacing(hurried).round(5).tolist()
    transpose = coarsest_first(spacing_mm)
    return Recipe(
        reorder(spacing_mm, transpose),
        tuple(
            normalisation(fingerprints, index, one.modality) for index, one in enumerate(channels)
        ),
        window=(0, 0, 0),
        orientation="stored" if as_stored else "lps",
        transpose=transpose,
    )


def inherited_recipe(base: ModelCard, channels: Sequence[Channel]) -> Recipe:
    """Fine-tuning shows the weights the kind of input that they know."""
    if len(base.channels) != len(channels):
        raise Refused(
            f"The model to fine-tune takes {len(base.channels)} channel(s),"
            f" but the dataset has {len(channels)}."
        )
    places = places_in(base, channels)
    for place, channel in zip(places, channels, strict=True):
        scheme = base.recipe.normalisation[place]
        if isinstance(scheme, CtNormalisation) and channel.modality not in ("CT", "unknown"):
            raise Refused(
                f"The model to fine-tune takes CT, but the dataset is {channel.modality}."
            )
        if takes_hounsfield(base.channels[place], scheme) and channel.hounsfield is False:
            raise Refused("The model to fine-tune takes Hounsfield units, and these scans are not.")
    return replace(base.recipe, normalisation=tuple(base.recipe.normalisation[at] for at in places))


def places_in(base: ModelCard, channels: Sequence[Channel]) -> list[int]:
    """Which of the model's inputs each channel is. Among several, only their names can tell."""
    names = [channel.name for channel in channels]
    places = [0] if len(names) == 1 else places_of(base.channel_names, names)
    if places is None:
        raise Refused(
            f"The dataset's channels are {', '.join(names)}, but the model to fine-tune takes"
            f" {', '.join(base.channel_names)}; give each the model's name for it, in the files'"
            " names or, for numbered and 4D files, in order with --channels."
        )
    return [places.index(index) for index in range(len(names))]
