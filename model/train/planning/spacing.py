"""The grid that the network works on: orientation, spacing and axis order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.card import Millimetres
from model.inference.network_grid import ANISOTROPY
from model.inference.recipe import Recipe, reorder
from model.network.config import Triple
from model.scans.orientation import reorientation_for
from model.train.dataset.fingerprint import Fingerprint

OBLIQUE_DEGREES = 25


@dataclass(frozen=True, eq=False)
class Geometry:
    """One row for each case, in (z, y, x) order after turning."""

    spacings_mm: NDArray[np.float64]
    shapes: NDArray[Any]
    cropped_shapes: NDArray[Any]

    @classmethod
    def of(cls, fingerprints: Sequence[Fingerprint], orientation: Any) -> "Geometry":
        rows = [
            [
                *map(
                    reorientation_for(p.affine, orientation).permute,
                    (p.spacing_mm, p.shape, p.cropped_shape),
                )
            ]
            for p in fingerprints
        ]
        spacings_mm, shapes, cropped_shapes = np.array(rows).transpose(1, 0, 2)
        return cls(spacings_mm.round(5), shapes, cropped_shapes)

    def target_spacing(self, hurried: bool = False) -> NDArray[np.float64]:
        """nnU-Net's rule: the median, but finer across the slices of a thick, short stack.

        A `hurried` run keeps the median: most of the finer slices only repeat their neighbours.
        """
        target = np.median(self.spacings_mm, axis=0)
        sizes = np.median(self.cropped_shapes, axis=0)
        coarsest = int(target.argmax())
        in_plane = np.delete(target, coarsest).max()
        thick = target[coarsest] > ANISOTROPY * in_plane
        short = ANISOTROPY * sizes[coarsest] < np.delete(sizes, coarsest).min()
        if thick and short and not hurried:
            finer = np.percentile(self.spacings_mm[:, coarsest], 10)
            target[coarsest] = finer if finer >= in_plane else in_plane + 1e-5
        return target

    def median_shape(self, spacing_mm: Sequence[float], transpose: Triple) -> Triple:
        """`spacing_mm` and the result are in the network's axis order."""
        extents_mm = (self.spacings_mm * self.cropped_shapes)[:, transpose]
        d, h, w = (max(1, round(side)) for side in np.median(extents_mm / spacing_mm, axis=0))
        return d, h, w

    def ranges(self, recipe: Recipe) -> dict[str, tuple[Millimetres, Millimetres]]:
        """The card's record of what the model has seen."""
        both = {"spacing": self.spacings_mm, "extent": self.spacings_mm * self.shapes}
        return {
            f"{name}_range_mm": (
                reorder(rows.min(0).round(4).tolist(), recipe.transpose),
                reorder(rows.max(0).round(4).tolist(), recipe.transpose),
            )
            for name, rows in both.items()
        }


def are_oblique_stacks(fingerprints: Sequence[Fingerprint]) -> bool:
    """Thick slices cut along an organ, whose nearest patient axis changes from case to case."""

    def is_one(one: Fingerprint) -> bool:
        across = one.affine[:3, 2 - int(np.argmax(one.spacing_mm))]
        cosine = np.abs(across).max() / np.linalg.norm(across)
        thick = max(one.spacing_mm) > 2 * min(one.spacing_mm)
        return thick and cosine < np.cos(np.radians(OBLIQUE_DEGREES))

    return sum(map(is_one, fingerprints)) > len(fingerprints) / 2
