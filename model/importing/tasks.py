"""What the four published models take and give, which their checkpoints do not record."""

from dataclasses import dataclass, field
from pathlib import Path

from model.card import CAROTID_LABELS, Channel
from model.errors import Refused
from model.network.config import Preset


@dataclass(frozen=True)
class Task:
    title: str
    channels: tuple[Channel, ...]
    labels: dict[int, str]
    regions: dict[str, tuple[int, ...]] = field(default_factory=dict)


_CT = (Channel(name="ct", modality="CT"),)
_AMOS_ORGANS = (
    *("spleen", "right_kidney", "left_kidney", "gallbladder", "oesophagus", "liver", "stomach"),
    *("aorta", "inferior_vena_cava", "pancreas", "right_adrenal", "left_adrenal", "duodenum"),
    *("bladder", "prostate_or_uterus"),
)

TASKS: dict[Preset, Task] = {
    "carotid": Task("carotid CTA", _CT, CAROTID_LABELS, {"foreground": (1, 2)}),
    "amos": Task("AMOS abdominal CT", _CT, dict(enumerate(_AMOS_ORGANS, 1))),
    "acdc": Task(
        "ACDC cardiac MRI",
        (Channel(name="cine", modality="MR"),),
        {1: "right_ventricle", 2: "myocardium", 3: "left_ventricle"},
    ),
    "brats": Task(
        "BraTS 2023 brain MRI",
        # The order the weights expect, which is not the paper's.
        tuple(Channel(name=name, modality="MR") for name in ("t2w", "t2f", "t1n", "t1c")),
        {1: "necrotic_core", 2: "oedema", 3: "enhancing"},
        {"whole_tumour": (1, 2, 3), "tumour_core": (1, 3), "enhancing_tumour": (3,)},
    ),
}


def check_fits(preset: Preset, file: Path, channels: int, labels: int) -> None:
    task = TASKS[preset]
    if (channels, labels) != (len(task.channels), len(task.labels)):
        raise Refused(
            f"{file.name} is for {channels} channels and {labels} labels, but preset {preset} has"
            f" {len(task.channels)} and {len(task.labels)}."
        )
