"""The one palette, so that a label looks the same in every viewer and report."""

_PALETTE = (
    (230, 57, 70),  # vessel
    (255, 209, 59),  # plaque
    (66, 165, 245),
    (76, 201, 120),
    (186, 104, 230),
    (255, 145, 48),
    (38, 208, 206),
    (244, 143, 190),
    (170, 205, 60),
    (105, 115, 235),
    (176, 124, 82),
    (0, 140, 125),
    (255, 200, 165),
    (165, 45, 130),
    (175, 215, 250),
    (140, 135, 30),
)


def label_colour(value: int) -> tuple[int, int, int]:
    """Red, green and blue, from 0 to 255, for a mask value of 1 or more."""
    return _PALETTE[(value - 1) % len(_PALETTE)]
