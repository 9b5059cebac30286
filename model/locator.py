"""A coarse model that says roughly where in a large scan the carotids lie."""

from typing import Any

import numpy as np
import torch
from nibabel.affines import apply_affine
from numpy.typing import NDArray

from model.clean_up.arteries import ARTERY_LENGTH_MM, length_mm
from model.clean_up.pieces import pieces_of
from model.folder import ModelFolder
from model.inference.engine import Engine
from model.inference.predict import predict_sparsely
from model.inference.prepare import prepare
from model.inference.recipe import reorder
from model.loading import load_network
from model.scans.orientation import Reorientation
from model.scans.scan import Scan

_SPECK_MM = 12
_APART_MM = 28  # farther than the two branches of one carotid lie from each other
_LEVEL_MM = 5


class Locator:
    def __init__(self, folder: ModelFolder, device: torch.device) -> None:
        self.recipe = folder.card.recipe
        self.engine = Engine(load_network(folder), self.recipe.window, device)

    def find(self, scan: Scan, turn: Reorientation, store: torch.device) -> NDArray[np.intp] | None:
        """Rows of (z, y, x) in the scan as `turn` leaves it.

        None where it cannot be relied on, so that the whole scan is looked at: in a scan that is
        smaller than its window, and where it does not find an artery on each side.
        """
        recipe = self.recipe
        own_turn, channels, spacing_mm = scan.reoriented(recipe.orientation)
        extent_mm = reorder(np.multiply(channels[0].shape, spacing_mm).tolist(), recipe.transpose)
        if (np.multiply(recipe.window, recipe.spacing_mm) > extent_mm).any():
            return None
        # Resampling would only pass over most voxels, so they are never converted.
        steps = np.maximum(min(recipe.spacing_mm) // np.array(spacing_mm), 1).astype(int)
        every: Any = tuple(slice(None, None, step) for step in steps)
        coarse_mm = steps * spacing_mm
        prepared = prepare([c[every] for c in channels], coarse_mm.tolist(), recipe, store)
        pieces = pieces_of(predict_sparsely(self.engine, prepared, recipe).labels > 0)
        long = [piece * steps for piece in pieces if length_mm(piece * coarse_mm) >= _SPECK_MM]
        if not long:
            return None
        ours, theirs = (each.apply_to_volume(scan.volume).affine for each in (own_turn, turn))
        points_lps_mm = apply_affine(ours, np.concatenate(long)[:, ::-1])
        if not _shows_both_sides(points_lps_mm):
            return None
        return np.rint(apply_affine(np.linalg.inv(theirs), points_lps_mm)).astype(np.intp)[:, ::-1]


def _shows_both_sides(points_lps_mm: NDArray[np.float64]) -> bool:
    x_mm, level = points_lps_mm[:, 0], points_lps_mm[:, 2] // _LEVEL_MM
    paired = sum(np.ptp(x_mm[level == each]) >= _APART_MM for each in np.unique(level))
    return bool(paired * _LEVEL_MM >= ARTERY_LENGTH_MM)
