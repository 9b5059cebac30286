"""A checkpoint becomes a model folder that reproduces the authors' pipeline for its task."""

import hashlib
import math
from pathlib import Path

import torch

from model.card import APPROXIMATE_SPACING, Channel, CleanUp, Millimetres, ModelCard, Origin
from model.errors import Refused
from model.folder import save_model
from model.importing.checkpoint import read_weights
from model.importing.plans import Plans, check_fits, find_plans, read_plans
from model.inference.recipe import CtNormalisation, Recipe, ZScore, coarsest_first, reorder
from model.network import from_authors_state
from model.network.config import WINDOWS, Preset
from model.tasks import TASKS, regions_for

CtStatistics = tuple[float, float, float, float]  # mean, sd, 0.5th and 99.5th percentile

_ACDC_PLANS = Plans(
    "approximate: no plans were found, so the spacing is the one the nnFormer paper gives",
    (6.35, 1.52, 1.52),
    (0, 1, 2),
    ZScore(),
)
_BRATS_RECIPE = Recipe(
    spacing_mm=(1, 1, 1),
    normalisation=(ZScore(),) * 4,
    window=WINDOWS["brats"],
    orientation="axial",
    mirror_axes=(0, 1, 2),
    separate_z=False,
    windowing="monai",
)


def import_checkpoint(
    checkpoint: Path,
    preset: Preset,
    out: Path,
    *,
    plans: Path | None = None,
    spacing_zyx_mm: Millimetres | None = None,
    ct_statistics: CtStatistics | None = None,
    overwrite: bool = False,
) -> ModelCard:
    """Preprocessing comes from `plans`, else the two explicit values, else plans found nearby."""
    network = from_authors_state(preset, read_weights(checkpoint))
    check_fits(preset, checkpoint, network.config.in_channels, network.config.classes - 1)
    explicit = spacing_zyx_mm or ct_statistics
    warnings = []
    if preset == "brats":
        if plans or explicit:
            raise Refused(
                "BraTS preprocessing is fixed, so it takes no plans, spacing or statistics."
            )
        recipe, source = _BRATS_RECIPE, "the authors' fixed recipe"
    else:
        if plans and explicit:
            raise Refused("Give either --plans or explicit values, not both.")
        if explicit:
            chosen = _explicit_plans(preset, spacing_zyx_mm, ct_statistics)
        else:
            chosen = read_plans(plans, preset) if plans else _nearby_plans(checkpoint, preset)
        recipe, source = _nnunet_recipe(preset, chosen), chosen.source
        warnings = [APPROXIMATE_SPACING] * (chosen is _ACDC_PLANS)
    task = TASKS[preset]
    labels = task.labels or {}
    card = ModelCard(
        description=f"BiSegMamba's {preset} network, imported from {checkpoint.name}."
        f" Preprocessing is {source}.",
        preset=preset,
        network=network.config,
        recipe=recipe,
        channels=tuple(Channel(name=name, modality=task.modality) for name in task.channels),
        labels=labels,
        regions=regions_for(preset, labels),
        clean_up=CleanUp(arteries=preset == "carotid"),
        origin=_origin(checkpoint, preset, plans, spacing_zyx_mm, ct_statistics),
        warnings=tuple(warnings),
    )
    state = {key: value.numpy() for key, value in network.state_dict().items()}
    save_model(out, card, state, overwrite=overwrite)
    return card


def _origin(
    checkpoint: Path,
    preset: Preset,
    plans: Path | None,
    spacing: Millimetres | None,
    ct: CtStatistics | None,
) -> Origin:
    flags = {"--plans": plans and ["FILE"], "--spacing": spacing, "--ct-statistics": ct}
    given = [str(word) for flag, values in flags.items() if values for word in (flag, *values)]
    with checkpoint.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return Origin(
        command=" ".join([f"bisegmamba import CHECKPOINT --preset {preset} --out DIR", *given]),
        torch_version=str(torch.__version__),
        settings={"checkpoint_sha256": sha256},
    )


def _nearby_plans(checkpoint: Path, preset: Preset) -> Plans:
    """A CT model gets no fallback: with guessed statistics, its masks would only look right."""
    if found := find_plans(checkpoint, preset):
        return found
    if preset == "acdc":
        return _ACDC_PLANS
    raise Refused(
        f"The spacing and CT statistics are missing: there is no {checkpoint.name}.pkl or plans.pkl"
        " near the checkpoint, so give --plans, or both --spacing and --ct-statistics."
    )


def _explicit_plans(preset: Preset, spacing: Millimetres | None, ct: CtStatistics | None) -> Plans:
    if (ct is None) != (preset == "acdc"):
        verb = "takes no" if ct else "also needs"
        raise Refused(f"Preset {preset} {verb} --ct-statistics MEAN SD LOW HIGH.")
    if not spacing or not all(0 < mm < math.inf for mm in spacing):
        raise Refused(
            f"Preset {preset} needs --spacing Z Y X, as three positive millimetre values."
        )
    if ct and not (all(map(math.isfinite, ct)) and ct[1] > 0 and ct[2] < ct[3]):
        raise Refused("--ct-statistics MEAN SD LOW HIGH needs SD above 0 and LOW below HIGH.")
    transpose = coarsest_first(spacing)  # as their planner does
    normalisation = CtNormalisation(*ct) if ct else ZScore()
    return Plans("from the values given", reorder(spacing, transpose), transpose, normalisation)


def _nnunet_recipe(preset: Preset, plans: Plans) -> Recipe:
    cardiac = preset == "acdc"
    return Recipe(
        spacing_mm=plans.spacing_mm,
        normalisation=(plans.normalisation,),
        window=WINDOWS[preset],  # the plans hold a U-Net's, which their trainers override
        orientation="stored" if cardiac else "axial",  # short-axis stacks are oblique
        transpose=plans.transpose,
        mirror_axes=(0, 1, 2) if cardiac else (),
        crop_ct=True,
        normalise_first=False,
        transposed_export_spacing=True,
    )
