"""Every preset and size goes through Triton's compiler, which needs no GPU."""

import os
import subprocess
import sys

import pytest

from model.network.config import PRESETS

INFERENCE = {
    "_sweep",
    "_fold",
    "_stem",
    "_pointwise",
    "_depthwise",
    "_scan",
    "_causal_conv",
    "_blend",
}
TRAINING = {"_norm_backward", "_depthwise_weight_backward", "_scan_forward", "_scan_backward"}


def compiled(architecture, *cases):
    pytest.importorskip("triton")
    command = [sys.executable, "-m", "tests.model.kernels.offline", str(architecture), *cases]
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    output = subprocess.check_output(command, env=environment, text=True)
    return {line.split()[0] for line in output.splitlines()}


@pytest.mark.parametrize("size", ["paper", "compact"])
def test_every_preset_compiles_for_hopper(size):
    assert compiled(90, *(f"{preset}:{size}" for preset in PRESETS)) == INFERENCE | {"_conv3"}


def test_training_compiles_for_hopper():
    assert compiled(90, "carotid:paper:train") >= TRAINING


@pytest.mark.parametrize("architecture", [80, 86, 89])
def test_cards_with_less_shared_memory_leave_the_wide_conv3_to_cudnn(architecture):
    assert compiled(architecture, "carotid:paper") == INFERENCE
