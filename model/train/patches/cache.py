"""Prepared cases as plain arrays on disk, so that a patch is read without its whole volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model.train.run import IGNORED

SPOTS_PER_CLASS = 10_000


@dataclass(frozen=True)
class Cache:
    """One folder for each case, named after it."""

    folder: Path

    def write(self, case: str, image: NDArray[Any], classes: NDArray[np.uint8]) -> None:
        """`image` [C, Z, Y, X] is normalised and, like `classes`, on the network's grid."""
        np.save(self._path(case, "image.npy"), image.astype(np.float16, order="C", copy=False))
        np.save(self._path(case, "classes.npy"), np.ascontiguousarray(classes))
        np.savez(self._path(case, "spots.npz"), *_spots(classes))

    def write_original(
        self,
        case: str,
        channels: Sequence[NDArray[Any]],
        classes: NDArray[np.uint8],
        spacing_mm: Sequence[float],
    ) -> None:
        """Keeps a case on its own grid too, which is where it will be scored."""
        path = self._path(case, "original.npz")
        np.savez(path, channels=np.stack(channels), classes=classes, spacing_mm=spacing_mm)

    def write_predicted(self, case: str, classes: NDArray[np.uint8]) -> None:
        np.save(self._path(case, "predicted.npy"), classes)

    def image(self, case: str) -> NDArray[np.float16]:
        return np.load(self.folder / case / "image.npy", mmap_mode="r")

    def classes(self, case: str) -> NDArray[np.uint8]:
        return np.load(self.folder / case / "classes.npy", mmap_mode="r")

    def spot(self, case: str, rng: np.random.Generator) -> NDArray[np.int32] | None:
        """A voxel of one of the case's classes, the rarest being as likely as the commonest."""
        with np.load(self.folder / case / "spots.npz") as spots:
            return rng.choice(spots[rng.choice(spots.files)]) if spots.files else None

    def original(self, case: str) -> tuple[NDArray[Any], NDArray[np.uint8], Any]:
        with np.load(self.folder / case / "original.npz") as kept:
            return kept["channels"], kept["classes"], tuple(kept["spacing_mm"].tolist())

    def predicted(self, case: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8], Any]:
        """With the true classes and the spacing of the case's own grid."""
        with np.load(self.folder / case / "original.npz") as kept:
            predicted = np.load(self.folder / case / "predicted.npy")
            return predicted, kept["classes"], tuple(kept["spacing_mm"].tolist())

    def _path(self, case: str, name: str) -> Path:
        (self.folder / case).mkdir(parents=True, exist_ok=True)
        return self.folder / case / name


def _spots(classes: NDArray[np.uint8]) -> list[NDArray[np.int32]]:
    """For each foreground class present, some of its voxels as rows of (z, y, x)."""
    rng = np.random.default_rng(0)
    foreground = np.flatnonzero(classes)
    values = classes.ravel()[foreground]
    spots = []
    for value in np.unique(values[values != IGNORED]):
        voxels = foreground[values == value]
        chosen = rng.choice(voxels, min(len(voxels), SPOTS_PER_CLASS), replace=False)
        spots.append(np.stack(np.unravel_index(chosen, classes.shape), 1).astype(np.int32))
    return spots
