"""The network's settings and the four published presets. Triples are in (D, H, W) order."""

from dataclasses import dataclass, replace
from math import prod
from typing import Literal

Triple = tuple[int, int, int]
Preset = Literal["carotid", "acdc", "amos", "brats"]
Size = Literal["paper", "compact", "tiny"]
LocalBlock = Literal["none", "mixer", "hybrid", "large_kernel"]
Direction = Literal["none", "learned", "mean", "forward"]
Fusion = Literal["channel", "scalar", "sum"]

WIDTHS: dict[Size, tuple[int, int, int, int]] = {
    "paper": (48, 96, 192, 384),
    "compact": (16, 32, 64, 96),  # 96 rather than 128 keeps half-precision weights under 10 MB
    "tiny": (16, 32, 32, 32),  # enough to find roughly where something lies
}


@dataclass(frozen=True)
class NetworkConfig:
    """Everything that decides the network's layers. Four-element tuples run over the stages."""

    in_channels: int
    classes: int  # background included
    widths: tuple[int, int, int, int] = WIDTHS["paper"]
    stem_kernel: Triple = (5, 5, 5)
    stem_refine_kernel: Triple = (3, 3, 3)
    stem_strides: tuple[Triple, Triple] = ((2, 2, 2), (1, 2, 2))
    merges: tuple[Triple, Triple, Triple] = ((2, 2, 2), (2, 2, 2), (2, 2, 2))
    local_blocks: tuple[LocalBlock, LocalBlock, LocalBlock, LocalBlock] = (
        "mixer",
        "mixer",
        "none",
        "none",
    )
    scans: tuple[Direction, Direction, Direction, Direction] = (
        "none",
        "none",
        "learned",
        "learned",
    )
    fusion: Fusion = "channel"
    up_block: Literal["gated", "unetr"] = "gated"
    auxiliary_heads: bool = True  # the two coarse outputs that deep supervision trains

    def __post_init__(self) -> None:
        if any(width <= 0 or width % 16 for width in self.widths):
            raise ValueError(f"widths must be multiples of 16, not {self.widths}")

    @property
    def divisor(self) -> Triple:
        """What each side of an input must be a multiple of."""
        d, h, w = (prod(axis) for axis in zip(*self.stem_strides, *self.merges, strict=True))
        return d, h, w


PRESETS: dict[Preset, NetworkConfig] = {
    "carotid": NetworkConfig(in_channels=1, classes=3),
    "amos": NetworkConfig(
        in_channels=1,
        classes=16,
        local_blocks=("hybrid", "hybrid", "none", "hybrid"),
        up_block="unetr",
    ),
    "brats": NetworkConfig(
        in_channels=4,
        classes=4,
        stem_strides=((2, 2, 2), (2, 2, 2)),
        local_blocks=("mixer", "mixer", "none", "mixer"),
        scans=("none", "none", "learned", "forward"),
        up_block="unetr",
        auxiliary_heads=False,
    ),
    "acdc": NetworkConfig(
        in_channels=1,
        classes=4,
        stem_kernel=(3, 5, 5),
        stem_refine_kernel=(1, 3, 3),
        stem_strides=((1, 2, 2), (1, 2, 2)),
        merges=((1, 2, 2), (2, 2, 2), (2, 2, 2)),
        local_blocks=("mixer", "mixer", "none", "large_kernel"),
        scans=("none", "none", "mean", "forward"),
        fusion="scalar",
        up_block="unetr",
        auxiliary_heads=False,
    ),
}

# The window each preset was published with.
WINDOWS: dict[Preset, Triple] = {
    "carotid": (128, 128, 128),
    "amos": (64, 160, 160),
    "brats": (128, 128, 128),
    "acdc": (16, 160, 160),
}


def preset_config(preset: Preset, size: Size = "paper") -> NetworkConfig:
    return replace(PRESETS[preset], widths=WIDTHS[size])
