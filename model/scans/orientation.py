"""Reorienting a [z, y, x] array by swapping and flipping axes, without touching its voxels."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from model.scans.volume import Volume

T = TypeVar("T")
Orientation = Literal["lps", "stored", "axial"]

# Its own inverse: it also takes LPS to RAS.
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Reorientation:
    """Axis i of the result is axis `order[i]` of the source, reversed where `flips[i]`."""

    order: tuple[int, ...] = (0, 1, 2)
    flips: tuple[bool, ...] = (False, False, False)

    def apply(self, array: NDArray[Any]) -> NDArray[Any]:
        return self._flip(array.transpose(self.order))

    def undo(self, array: NDArray[Any]) -> NDArray[Any]:
        return self._flip(array).transpose(np.argsort(self.order))

    def permute(self, triple: Sequence[T]) -> tuple[T, T, T]:
        """A shape or spacing, in the order of the reoriented axes."""
        z, y, x = self.order
        return triple[z], triple[y], triple[x]

    def apply_to_volume(self, volume: Volume) -> Volume:
        """The same voxels at the same places in the patient, indexed another way."""
        to_source = np.zeros((4, 4))
        to_source[3, 3] = 1
        for axis, (source, flip) in enumerate(zip(self.order, self.flips, strict=True)):
            to_source[2 - source, 2 - axis] = -1 if flip else 1
            to_source[2 - source, 3] = volume.voxels.shape[source] - 1 if flip else 0
        return Volume(self.apply(volume.voxels), volume.affine @ to_source)

    def _flip(self, array: NDArray[Any]) -> NDArray[Any]:
        return array[tuple(slice(None, None, -1 if flip else 1) for flip in self.flips)]


def reorientation_for(affine: NDArray[np.float64], policy: Orientation) -> Reorientation:
    """The reorientation that a model's orientation policy asks of a scan with this affine."""
    if policy == "stored":
        return Reorientation()
    cosines = (affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0))[::-1, ::-1]
    if (np.abs(cosines.diagonal()) > 0.9).all():  # as most scans are stored, so no axis moves
        flips = tuple(bool(cosine < 0) for cosine in cosines.diagonal())
        return Reorientation() if policy == "axial" else Reorientation(flips=flips)

    def fit(order: tuple[int, ...]) -> tuple[float, ...]:
        # A tie, at 45 degrees, is settled by the directions and so never by the stored order.
        axes = cosines[:, order]
        axes = axes * np.where(axes.diagonal() < 0, -1, 1)
        return round(axes.trace(), 4), *axes.round(4).flat

    order = max(itertools.permutations(range(3)), key=fit)
    if policy == "axial" and order[0] == 0:
        return Reorientation()
    return Reorientation(order, tuple(bool(cosine < 0) for cosine in cosines[:, order].diagonal()))


def axis_codes(affine: NDArray[np.float64]) -> str:
    """Where x, y and z run to, as in "LPS"."""
    reorientation = reorientation_for(affine, "lps")
    letters = {
        source: pair[flip]
        for source, flip, pair in zip(
            reorientation.order, reorientation.flips, ("SI", "PA", "LR"), strict=True
        )
    }
    return letters[2] + letters[1] + letters[0]
