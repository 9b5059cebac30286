"""Putting a plan together: the user's flags first, then the preset's recipe, then the data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, TypeVar

import torch

from model.card import Channel, ModelCard, TrainingData
from model.errors import Refused
from model.inference.grid import ANISOTROPY
from model.inference.recipe import Recipe
from model.network.config import WINDOWS, NetworkConfig, Preset, Triple, preset_config
from model.train.options import Options
from model.train.planning import grid, window
from model.train.planning.fingerprint import Fingerprint, modality_named, normalisation
from model.train.planning.mirroring import mirror_axes, named_by_side, placed_by_side
from model.train.planning.schedule import is_short, plan_optimisation, plan_schedule
from model.train.planning.tasks import TASKS, Task, brats_regions
from model.train.run import Augmentation, Objective, Plan

if TYPE_CHECKING:
    from model.train.dataset.opening import Dataset

T = TypeVar("T")

LARGE_VOLUME = 4  # windows


def make_plan(
    dataset: "Dataset", options: Options, base: ModelCard | None, device: torch.device
) -> Plan:
    """`base` is the model to fine-tune, whose network, grid and normalisation are kept."""
    meaning, training = dataset.meaning, dataset.names("train")
    prints = [dataset.prints[name] for name in training]
    if not any(one.labels for one in prints):
        raise Refused("No training case has a labelled voxel.")
    named = options.preset or ("carotid" if meaning.is_carotid else None)
    task = TASKS[named] if named else Task()
    channels = _channels(meaning.channels, prints, task)
    if base and len(base.channels) != len(channels):
        raise Refused(f"The model to fine-tune takes {len(base.channels)} channel(s), not these.")

    recipe = base.recipe if base else _recipe(prints, channels, named, options)
    geometry = grid.Geometry.of(prints, recipe.orientation)
    shape = geometry.median_shape(recipe.spacing_mm, recipe.transpose)
    preset = named or (base.preset if base else _nearest_preset(shape, recipe))
    deep_supervision = _either(options.deep_supervision, task.deep_supervision)
    network = replace(
        base.network if base else _network(preset, options, device),
        in_channels=len(channels),
        classes=len(meaning.labels) + 1,
        auxiliary_heads=deep_supervision,
    )
    network, size, batch = _fit(network, recipe, preset, shape, task, options, base, device)
    recipe = replace(recipe, window=size)

    schedule = plan_schedule(options, task)
    large = prod(shape) >= LARGE_VOLUME * prod(size)
    # The heart's ventricles are named left and right, but neither is the other's mirror image.
    sided = named not in ("acdc", "carotid") and (
        named_by_side(meaning.labels.values())
        or (recipe.orientation != "stored" and placed_by_side(prints))
    )
    mirrored = mirror_axes(options.mirror, sided, is_short(schedule), recipe)
    averaged = _either(task.mirrored_inference, not large)
    regions = meaning.regions or (brats_regions(meaning.labels) if named == "brats" else {})
    names = [name.casefold() for name in meaning.labels.values()]
    about = dataset.description
    card = ModelCard(
        description=about.name or "",
        preset=preset,
        network=network,
        recipe=replace(recipe, mirror_axes=mirrored if averaged else ()),
        channels=channels,
        labels=meaning.labels,
        regions={name: values for name, values in regions.items() if name not in names},
        training_data=TrainingData(
            description=about.description or "",
            credit=about.reference or "",
            cases=len(training),
            **geometry.ranges(recipe),
        ),
        licence="; ".join(dict.fromkeys(filter(None, (about.licence, base and base.licence)))),
        synthetic=about.synthetic,
    )
    return Plan(
        options=options.given(),
        card=card,
        schedule=schedule,
        optimisation=plan_optimisation(options, task, schedule),
        objective=Objective(
            batch_dice=large and named != "acdc",
            deep_supervision=deep_supervision,
            plaque_class=names.index("plaque") + 1
            if named == "carotid" and "plaque" in names
            else None,
        ),
        augmentation=Augmentation(
            strength=_either(options.augmentation, 1),
            rotation_degrees=task.rotation_degrees,
            scale=task.scale,
            in_plane=max(max(size) / size[0], recipe.spacing_mm[0] / min(recipe.spacing_mm))
            > ANISOTROPY,
            mirror_axes=mirrored,
        ),
        batch=batch,
        seed=options.seed or 0,
        training=training,
        validation=dataset.names("val"),
    )


def _either(asked: T | None, default: T) -> T:
    return default if asked is None else asked


def _channels(
    names: Sequence[str], prints: Sequence[Fingerprint], task: Task
) -> tuple[Channel, ...]:
    """A modality comes from DICOM, else the channel's name, else air at -1000, else the preset."""
    recorded = Counter(one.modality for one in prints).most_common(1)[0][0]
    channels = []
    for index, name in enumerate(names):
        has_air = sum(one.has_air[index] for one in prints) > len(prints) / 2
        modality = (recorded if index == 0 else None) or modality_named(name)
        channels.append(
            Channel(name=name, modality=modality or ("CT" if has_air else task.modality))
        )
    return tuple(channels)


def _recipe(
    prints: Sequence[Fingerprint],
    channels: Sequence[Channel],
    named: Preset | None,
    options: Options,
) -> Recipe:
    """All but the window and mirroring, which depend on it."""
    as_stored = named == "acdc" or grid.are_oblique_stacks(prints)
    recipe = Recipe((1, 1, 1), (), (1, 1, 1), orientation="stored" if as_stored else "lps")
    spacing_mm = (
        options.spacing
        or grid.Geometry.of(prints, recipe.orientation).target_spacing().round(5).tolist()
    )
    transpose = grid.coarsest_first(spacing_mm)
    return replace(
        recipe,
        spacing_mm=grid.reorder(spacing_mm, transpose),
        transpose=transpose,
        normalisation=tuple(normalisation(prints, i, c.modality) for i, c in enumerate(channels)),
    )


def _nearest_preset(shape: Triple, recipe: Recipe) -> Preset:
    """The preset whose network and window suit voxels and volumes of this shape."""
    if recipe.spacing_mm[0] < 2 * min(recipe.spacing_mm):
        return "carotid"
    return "acdc" if shape[0] < 32 else "amos"


def _network(preset: Preset, options: Options, device: torch.device) -> NetworkConfig:
    config = preset_config(
        preset, options.size or ("paper" if device.type == "cuda" else "compact")
    )
    first, second, third, fourth = config.local_blocks
    direction = options.direction
    return replace(
        config,
        local_blocks=(
            options.mixer or first,
            options.mixer or second,
            third,
            options.stage4 or fourth,
        ),
        scans=("none", "none", direction, direction) if direction else config.scans,
        fusion=options.fusion or config.fusion,
    )


def _fit(
    network: NetworkConfig,
    recipe: Recipe,
    preset: Preset,
    shape: Triple,
    task: Task,
    options: Options,
    base: ModelCard | None,
    device: torch.device,
) -> tuple[NetworkConfig, Triple, int]:
    """The network with its strides, the window and the batch."""
    budget = window.budget_for(network, device, options.minutes)
    if options.window:
        size = grid.reorder(options.window, recipe.transpose)
        network = network if base else window.fit_strides(network, size)
        window.check_window(network, size)
    else:
        d, h, w = recipe.window if base else map(min, WINDOWS[preset], shape)
        voxels = window.window_voxels(budget, options.batch or 2)
        network, size = window.fit_window(network, (d, h, w), recipe.spacing_mm, voxels, not base)
    # A GPU given a small window would idle, so there the batch grows to the preset's voxels.
    wanted = task.batch * prod(WINDOWS[preset] if device.type == "cuda" else size)
    return network, size, options.batch or window.fit_batch(size, wanted, budget)
