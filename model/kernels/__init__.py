"""Fused operations, each a Triton version beside its plain torch twin."""

from typing import Literal

# Here, so that settings and flags can name it without loading torch.
ScanBackend = Literal["auto", "mamba_ssm", "builtin"]
