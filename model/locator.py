"""A coarse model that sees enough of a neck to tell the carotids from veins and other arteries."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from model.clean_up.arteries import ARTERY_LENGTH_MM, VESSEL, islands
from model.clean_up.located import Located
from model.clean_up.pieces import Flags, Points, length_mm, pieces_of
from model.folder import ModelFolder
from model.inference.engine import Engine
from model.inference.network_grid import Grid
from model.inference.predict import predict_sparsely
from model.inference.prepare import prepare
from model.inference.search import CELL, Guide
from model.loading import load_network
from model.scans.scan import Scan

CAROTID = 1  # the locator's first class; any others are look-alikes
_LEAST_SCAN_MM = 50  # a scan with a shorter side shows too little to tell vessels apart by
_SHORTEST_CAROTID_MM, _SHORTEST_OTHER_MM = 12, 25  # a shorter piece is a slip
_APART_MM = 28  # farther than the two branches of one carotid lie from each other
_LEVEL_MM = 5
_WHOLE_NECK_MM = 150  # a scan this wide would show the locator any carotid that it holds


class Locator:
    def __init__(self, folder: ModelFolder, device: torch.device) -> None:
        self.card = folder.card
        self.engine = Engine(load_network(folder), self.card.recipe.window, device)

    def find(self, scan: Scan, store: torch.device) -> Located | None:
        """None where the scan is too small for it."""
        recipe = self.card.recipe
        _, channels, spacing_mm = scan.reoriented(recipe.orientation)
        if np.multiply(channels[0].shape, spacing_mm).min() < _LEAST_SCAN_MM:
            return None
        # Resampling would only pass over most voxels, so they are never converted.
        steps = np.maximum(min(recipe.spacing_mm) // np.array(spacing_mm), 1).astype(int)
        every: Any = tuple(slice(None, None, step) for step in steps)
        coarse_mm = steps * spacing_mm
        prepared = prepare([c[every] for c in channels], coarse_mm.tolist(), recipe, store)
        classes = predict_sparsely(self.engine, prepared, recipe).labels

        def long_pieces(mask: Flags, shortest_mm: float) -> Points:
            pieces = (piece * coarse_mm for piece in pieces_of(mask))
            return np.concatenate(
                [np.empty((0, 3)), *(p for p in pieces if length_mm(p) >= shortest_mm)]
            )

        carotids_mm = long_pieces(classes == CAROTID, _SHORTEST_CAROTID_MM)
        others = range(CAROTID + 1, self.card.network.classes)
        others_mm = [long_pieces(classes == other, _SHORTEST_OTHER_MM) for other in others]
        every_other_mm = np.concatenate([np.empty((0, 3)), *others_mm])
        wide = bool(np.multiply(classes.shape, coarse_mm)[1:].min() >= _WHOLE_NECK_MM)
        has_none = wide and not len(long_pieces(classes == CAROTID, ARTERY_LENGTH_MM))
        return Located(carotids_mm, every_other_mm, has_none or _shows_both_sides(carotids_mm))

    @staticmethod
    def guide(located: Located | None, grid: Grid, spacing_zyx_mm: Sequence[float]) -> Guide | None:
        """Has the search follow what the clean-up would keep. None if it must look everywhere."""
        if not (located and located.complete):
            return None

        def follows(voxels: NDArray[np.intp]) -> Flags:
            if not len(voxels):
                return np.zeros(0, bool)
            first = voxels.min(axis=0)
            cells = ((voxels - first) // CELL)[:, np.argsort(grid.transpose)]
            labels = np.zeros(cells.max(axis=0) + 1, np.uint8)
            labels[*cells.T] = VESSEL
            steps = first + (CELL - 1) / 2 + np.array([[0], [CELL]])
            corner_mm, next_mm = grid.on_scan(steps) * spacing_zyx_mm
            return ~islands(labels, next_mm - corner_mm, corner_mm, inf, located)[*cells.T]

        return Guide(grid.on_network(located.carotids_mm / spacing_zyx_mm), follows)


def _shows_both_sides(points_zyx_mm: Points) -> bool:
    level, x_mm = points_zyx_mm[:, 0] // _LEVEL_MM, points_zyx_mm[:, 2]
    paired = sum(np.ptp(x_mm[level == each]) >= _APART_MM for each in np.unique(level))
    return bool(paired * _LEVEL_MM >= ARTERY_LENGTH_MM)
