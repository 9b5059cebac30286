"""Reads a state dict in the key layout of the authors' published networks."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from model.errors import Refused, listed
from model.network.bisegmamba import BiSegMamba
from model.network.config import PRESETS, Direction, LocalBlock, NetworkConfig, Preset

# Our key to theirs: every rule that matches is applied, from the top down.
_RENAMES = (
    (r"\.sum\.gamma$", ".gamma"),
    (r"(\.sum)?\.excitation\.squeeze", ".se.fc.0"),
    (r"(\.sum)?\.excitation\.expand", ".se.fc.2"),
    (r"\.first\.", ".conv1."),
    (r"\.second\.", ".conv2."),
    (r"\.shortcut\.", ".conv3."),
    (r"\.depthwise\.", ".dw."),
    (r"\.pointwise\.", ".pw."),
    (r"^stem\.(down\d|refine)\.conv", r"stem.\1.0"),
    (r"^stem", "stem_patch"),
    (r"^stages\.(\d)\.merge\.reduce", r"vit.downsample_layers.\1"),
    (r"(downsample_layers\.\d)\.conv", r"\1.reduction"),
    (r"^stages\.(\d)\.local", r"vit.gscs.\1"),
    (r"branches\.(\d)\.conv", lambda match: ("dw3", "dw5", "dwd", "dwa")[int(match[1])]),
    (r"\.refine\.conv", ".refine"),
    (r"near\.(\d)\.conv", lambda match: f"local.{3 * int(match[1])}"),
    (r"near\.(\d)\.norm", lambda match: f"local.{3 * int(match[1]) + 1}"),
    (r"deep\.(\d)\.conv", r"deep_path.\1.block.0"),
    (r"short\.(\d)\.conv", r"shortcut_path.\1.block.0"),
    (r"^stages\.(\d)\.scans", r"vit.stages.\1"),
    (r"direction_logits", "fb_logits"),
    (r"\.summarise\.", ".gate.1."),
    (r"\.score\.", ".gate.3."),
    (r"^stages\.(\d)\.skip\.expand", r"vit.mlps.\1.fc1"),
    (r"^stages\.(\d)\.skip\.reduce", r"vit.mlps.\1.fc2"),
    (r"^stages\.(\d)\.skip\.block", lambda match: f"encoder{int(match[1]) + 2}.layer"),
    (r"^(decoder\.\d)\.gamma", r"\1.gate_gamma"),
    (r"^(decoder\.\d)\.up\.weight", r"\1.transp_conv.conv.weight"),
    (r"^(decoder\.\d)\.block", r"\1.conv_block"),
    (r"^decoder\.(\d)", lambda match: f"decoder{5 - int(match[1])}"),
    (r"\.gate_up\.", ".gate_g."),
    (r"\.gate_skip\.", ".gate_x."),
    (r"\.attention\.", ".psi.0."),
    (r"^head\.smooth", "head.fuse.3"),
    (r"\.smooth\.conv", ".fuse.3"),
    (r"\.smooth\.norm", ".fuse.4"),
    (r"\.(up\d?|gate_[gx]|fuse|mix)\.conv", r".\1.0"),
    (r"\.(up|gate_[gx]|fuse)\.norm", r".\1.1"),
    (r"^head\.refine", "head.ref"),
    (r"^head", "final_up"),
    (r"^classify_finer", "ds_out1.conv.conv"),
    (r"^classify_coarser", "ds_out2.conv.conv"),
    (r"^classify", "out.conv.conv"),
)
_MARKS: dict[LocalBlock, str] = {
    "mixer": "dw3.weight",
    "hybrid": "local.0.weight",
    "large_kernel": "deep_path.0.block.0.weight",
}


def authors_key(key: str) -> str:
    for pattern, replacement in _RENAMES:
        key = re.sub(pattern, replacement, key)
    return key


def from_authors_state(preset: Preset, state: Mapping[str, Any]) -> BiSegMamba:
    """The network in eval mode. Settings that the keys and shapes reveal override the preset's."""
    if preset not in PRESETS:
        raise Refused(f"There is no preset {preset!r}; choose from {', '.join(PRESETS)}.")
    theirs = {key.removeprefix("module."): torch.as_tensor(value) for key, value in state.items()}
    try:
        network = BiSegMamba(_revealed(PRESETS[preset], theirs))
    except KeyError as error:
        raise Refused(f"The checkpoint is no BiSegMamba: it lacks {error.args[0]}.") from None
    except ValueError as error:
        raise Refused(f"The checkpoint's network is not supported: {error}.") from None
    ours = {authors_key(key): value for key, value in network.state_dict().items()}
    misshapen = {
        k for k in ours.keys() & theirs if ours[k].squeeze().shape != theirs[k].squeeze().shape
    }
    faults = {
        "lacks": ours.keys() - theirs,
        "has unknown": theirs.keys() - ours,
        "has the wrong shape for": misshapen,
    }
    if named := [f"{fault} {listed(sorted(keys))}" for fault, keys in faults.items() if keys]:
        raise Refused(
            f"The checkpoint does not fit the {preset} network: it {'; it '.join(named)}."
        )
    for key, value in ours.items():
        value.copy_(theirs[key].detach().reshape(value.shape))
    return network.eval()


def _revealed(preset: NetworkConfig, state: Mapping[str, Tensor]) -> NetworkConfig:
    def kernel(layer: str) -> Any:
        return tuple(state[f"{layer}.weight"].shape[2:])

    def local(stage: int) -> LocalBlock:
        found = (kind for kind, mark in _MARKS.items() if f"vit.gscs.{stage}.0.{mark}" in state)
        return next(found, "none")

    def direction(stage: int) -> Direction:
        if f"vit.stages.{stage}.0.mamba.D" not in state:
            return "none"
        if f"vit.stages.{stage}.0.fb_logits" in state:
            return "learned"
        if preset.scans[stage] in ("mean", "forward"):  # their keys are the same
            return preset.scans[stage]
        raise KeyError(f"vit.stages.{stage}.0.fb_logits")

    gated = "decoder3.gate_gamma" in state
    up = "up.0" if gated else "transp_conv.conv"
    scores = next((v for k, v in state.items() if k.endswith("fusion.gate.3.bias")), None)
    by_stage: dict[str, Any] = {
        "widths": tuple(len(state[f"vit.mlps.{stage}.fc2.weight"]) for stage in range(4)),
        "merges": tuple(kernel(f"decoder{number}.{up}") for number in (3, 4, 5)),
        "local_blocks": tuple(local(stage) for stage in range(4)),
        "scans": tuple(direction(stage) for stage in range(4)),
    }
    return replace(
        preset,
        in_channels=state["stem_patch.conv1.conv.weight"].shape[1],
        classes=len(state["out.conv.conv.weight"]),
        stem_kernel=kernel("stem_patch.conv1.conv"),
        stem_refine_kernel=kernel("stem_patch.refine.0"),
        stem_strides=(kernel("final_up.up1.0"), kernel("final_up.up2.0")),
        fusion="sum" if scores is None else "scalar" if len(scores) == 3 else "channel",
        up_block="gated" if gated else "unetr",
        auxiliary_heads="ds_out1.conv.conv.weight" in state,
        **by_stage,
    )
