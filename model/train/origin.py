"""How a model was trained, in words that can be shared: they name no case and no path."""

import shlex

import torch
import torch.distributed as dist

from model.card import Origin
from model.kernels.backend import scan_backend
from model.train.run import Plan

_SETTINGS = {"schedule", "optimisation", "objective", "augmentation", "batch", "seed"}
_PLACEHOLDERS = {"split": "FILE", "series": "SERIES"}  # a series may be named by its UID
_SEVERAL_VALUES = ("window", "spacing", "scale")


def origin_of(plan: Plan, device: torch.device) -> Origin:
    flags = (word for name, value in plan.options.items() for word in _flag(name, value, plan))
    return Origin(
        command=shlex.join(["bisegmamba", "train", "DATASET", "--out", "DIR", *flags]),
        torch_version=str(torch.__version__),
        device=torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU",
        settings=plan.model_dump(mode="json", include=_SETTINGS)
        | {
            "processes": dist.get_world_size() if dist.is_initialized() else 1,
            "scan_backend": scan_backend(),
        },
    )


def _flag(name: str, value: str, plan: Plan) -> list[str]:
    """An option of a plan, as it was typed."""
    if name == "start_from":
        return ["--from", plan.card.parent.name if plan.card.parent else "MODEL"]
    if name == "deep_supervision":
        return ["--deep-supervision" if value == "True" else "--no-deep-supervision"]
    values = value.strip("()").split(", ") if name in _SEVERAL_VALUES else [value]
    if name in _PLACEHOLDERS:
        values = [_PLACEHOLDERS[name]]
    return [f"--{name.replace('_', '-')}", *values]
