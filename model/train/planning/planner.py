"""Putting a plan together: the user's flags first, then the preset's recipe, then the data."""

from dataclasses import replace
from math import prod
from typing import TypeVar

import torch

from model.card import ModelCard
from model.errors import Refused
from model.folder import ModelFolder
from model.inference.network_grid import ANISOTROPY
from model.inference.recipe import Recipe
from model.network.config import WINDOWS, NetworkConfig, Preset, Triple, preset_config
from model.tasks import TASKS, Task, regions_for
from model.train.dataset.load import Dataset
from model.train.options import Options
from model.train.planning.inputs import inherited_recipe, plan_channels, plan_recipe
from model.train.planning.mirroring import are_sided, mirror_axes, rotation_degrees
from model.train.planning.provenance import provenance
from model.train.planning.schedule import is_short, plan_optimisation, plan_schedule
from model.train.planning.spacing import Geometry
from model.train.planning.window import budget_for, plan_batch, plan_window
from model.train.run import Augmentation, Objective, Plan

T = TypeVar("T")

LARGE_VOLUME = 4  # windows


def make_plan(
    dataset: Dataset, options: Options, parent: ModelFolder | None, device: torch.device
) -> Plan:
    """`parent` is the model to fine-tune, whose network, grid and normalisation are kept."""
    scheme, labels, base = dataset.scheme, dataset.scheme.labels, parent.card if parent else None
    fingerprints = [dataset.fingerprints[name] for name in dataset.names("train")]
    if not any(one.labels for one in fingerprints):
        raise Refused("No training case has a labelled voxel.")
    named = options.preset or ("carotid" if scheme.is_carotid else None)
    task = TASKS[named] if named else Task()
    schedule = plan_schedule(options, task)

    modality = base.channels[0].modality if base and not named else task.modality
    channels = plan_channels(dataset.channels.names, fingerprints, modality)
    if base:
        recipe = inherited_recipe(base, channels)
    else:
        hurried = device.type == "cpu" and is_short(schedule)
        recipe = plan_recipe(fingerprints, channels, named == "acdc", options.spacing, hurried)
    geometry = Geometry.of(fingerprints, recipe.orientation)
    shape = geometry.median_shape(recipe.spacing_mm, recipe.transpose)

    preset = named or (base.preset if base else _nearest_preset(shape, recipe))
    network = replace(
        base.network if base else _network(preset, options, device),
        in_channels=len(channels),
        classes=len(labels) + 1,
        auxiliary_heads=_either(options.deep_supervision, task.deep_supervision),
    )
    budget = budget_for(network, device, options.minutes)
    d, h, w = recipe.window if base else map(min, WINDOWS[preset], shape)
    network, window = plan_window(network, (d, h, w), recipe, budget, options, (d, h, w) == shape)
    # A GPU given a small window would idle, so there the batch grows to the preset's voxels.
    step_voxels = task.batch * prod(WINDOWS[preset] if device.type == "cuda" else window)
    large = prod(shape) >= LARGE_VOLUME * prod(window)

    sided = not scheme.is_carotid and are_sided(labels.values(), fingerprints, named)
    mirrored = mirror_axes(options.mirror, sided, is_short(schedule), recipe)
    as_published = named is not None and window == WINDOWS[named]
    averaged = mirrored if task.mirrored_inference and (as_published or not large) else ()
    thickness = max(max(window) / window[0], recipe.spacing_mm[0] / min(recipe.spacing_mm))
    names = [name.casefold() for name in labels.values()]
    has_plaque = named == "carotid" and "plaque" in names

    return Plan(
        options=options.given(),
        card=ModelCard(
            preset=preset,
            network=network,
            recipe=replace(recipe, window=window, mirror_axes=averaged),
            channels=channels,
            labels=labels,
            regions=scheme.regions | regions_for(preset, labels),
            **provenance(dataset, options, parent, geometry.ranges(recipe)),
        ),
        schedule=schedule,
        optimisation=plan_optimisation(options, task, schedule),
        objective=Objective(
            batch_dice=large and window != WINDOWS["acdc"],  # which always holds the whole heart
            deep_supervision=network.auxiliary_heads,
            plaque_class=names.index("plaque") + 1 if has_plaque else None,
            border_weight=options.border_weight or 0,
        ),
        augmentation=Augmentation(
            strength=_either(options.augmentation, 1),
            rotation_degrees=rotation_degrees(options.rotation, task.rotation_degrees, sided),
            scale=options.scale or task.scale,
            in_plane=thickness > ANISOTROPY,
            mirror_axes=mirrored,
        ),
        batch=options.batch or plan_batch(window, step_voxels, budget),
        seed=options.seed or 0,
        training=dataset.names("train"),
        validation=dataset.names("val"),
        folds=tuple(
            tuple(case for case, fold in dataset.folds.items() if fold == number)
            for number in range(options.folds or 0)
        ),
    )


def _either(asked: T | None, default: T) -> T:
    return default if asked is None else asked


def _nearest_preset(shape: Triple, recipe: Recipe) -> Preset:
    """The preset whose network and window suit voxels and volumes of this shape."""
    if recipe.spacing_mm[0] < 2 * min(recipe.spacing_mm):
        return "carotid"
    return "acdc" if shape[0] < 32 else "amos"


def _network(preset: Preset, options: Options, device: torch.device) -> NetworkConfig:
    size = options.size or ("paper" if device.type == "cuda" else "compact")
    config, mixer, direction = preset_config(preset, size), options.mixer, options.direction
    first, second, third, fourth = config.local_blocks
    return replace(
        config,
        local_blocks=(mixer or first, mixer or second, third, options.stage4 or fourth),
        scans=("none", "none", direction, direction) if direction else config.scans,
        fusion=options.fusion or config.fusion,
    )
