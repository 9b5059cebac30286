"""The authors' four tasks: what each preset segments, and how they trained it."""

import re
from dataclasses import dataclass

from model.card import CAROTID_LABELS
from model.network.config import Preset


@dataclass(frozen=True)
class Task:
    """The defaults are the recipe for a dataset that is none of the four."""

    labels: dict[int, str] | None = None
    channels: tuple[str, ...] = ()
    modality: str = "unknown"
    rate: float = 0.01
    batch: int = 2
    steps_per_epoch: int = 250
    deep_supervision: bool = True
    rotation_degrees: float = 30
    scale: tuple[float, float] = (0.7, 1.4)
    mirrored_inference: bool = True


def _numbered(names: str) -> dict[int, str]:
    return dict(enumerate(names.split(), start=1))


TASKS: dict[Preset, Task] = {
    "carotid": Task(
        CAROTID_LABELS,
        ("ct",),
        "CT",
        rate=0.005,
        deep_supervision=False,
        rotation_degrees=20,
        scale=(0.85, 1.25),
        mirrored_inference=False,
    ),
    "amos": Task(
        _numbered(
            "spleen right_kidney left_kidney gallbladder oesophagus liver stomach aorta"
            " inferior_vena_cava pancreas right_adrenal left_adrenal duodenum bladder"
            " prostate_uterus"
        ),
        ("ct",),
        "CT",
        mirrored_inference=False,
    ),
    "acdc": Task(
        _numbered("right_ventricle myocardium left_ventricle"),
        ("cine",),
        "MR",
        batch=4,
        rotation_degrees=180,
    ),
    "brats": Task(
        _numbered("necrotic_core oedema enhancing"),
        ("t2w", "t2f", "t1n", "t1c"),
        "MR",
        batch=4,
        steps_per_epoch=125,
        deep_supervision=False,
    ),
}


def regions_for(preset: Preset, labels: dict[int, str]) -> dict[str, tuple[int, ...]]:
    """The unions of labels that are reported beside them."""
    if labels == CAROTID_LABELS:
        return {"foreground": tuple(labels)}
    regions = brats_regions(labels) if preset == "brats" else {}
    return {name: values for name, values in regions.items() if name not in labels.values()}


def brats_regions(labels: dict[int, str]) -> dict[str, tuple[int, ...]]:
    """The three nested regions. Copies of BraTS number their labels differently, so go by name."""

    def named(pattern: str) -> tuple[int, ...]:
        return tuple(value for value, name in labels.items() if re.search(pattern, name.casefold()))

    oedema, enhancing = named(r"edema|^ed$|snfh"), named(r"^(gd.)?enhanc|^et$")
    if not (oedema and enhancing):
        return {"whole_tumour": tuple(labels)}
    return {
        "whole_tumour": tuple(labels),
        "tumour_core": tuple(value for value in labels if value not in oedema),
        "enhancing_tumour": enhancing,
    }
