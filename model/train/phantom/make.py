"""A seed becomes a scan, its labels and its true measurements."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, label

from model.scans.volume import Volume
from model.train.phantom.arteries import random_carotid
from model.train.phantom.geometry import Grid
from model.train.phantom.neck import draw_neck
from model.train.phantom.tissues import PLAQUE, Tissue, carotid_tissues
from model.train.phantom.truth import Truth, side_truth

LABELS = {"background": 0, "vessel": 1, "plaque": 2}
_FIELD_OF_VIEW_MM = ((-48, 48), (-32, 32), (-32, 56))  # x, y, z; the arteries fork near z = 0
_WIDE_FIELD_OF_VIEW_MM = ((-112, 112), (-96, 128), (-32, 56))  # room for a window of air alone
_FWHM_PER_SIGMA = 2.355


@dataclass(frozen=True)
class Phantom:
    scan: Volume  # HU
    labels: Volume
    truth: Truth


def make_phantom(seed: int, *, wide: bool = False) -> Phantom:
    """Draws the anatomy on a finer grid than the scan's, then images it."""
    rng = np.random.default_rng(seed)
    in_plane, thickness = round(rng.uniform(0.4, 0.6), 2), round(rng.uniform(0.5, 1), 2)
    field_of_view_mm = _WIDE_FIELD_OF_VIEW_MM if wide else _FIELD_OF_VIEW_MM
    steps = zip(field_of_view_mm, (in_plane, in_plane, thickness), strict=True)
    grid = Grid(*(np.arange(*ends, step) for ends, step in steps))
    fine = grid.halved()
    carotids = {lateral: random_carotid(rng, lateral) for lateral in (1, -1)}
    artery_hu = rng.uniform(250, 600)
    image = draw_neck(rng, fine, carotids, artery_hu)

    labels = np.zeros(grid.shape, np.uint8)
    sides = []
    for carotid in carotids.values():
        where, tissues = carotid_tissues(carotid, fine)
        image.put(where, _attenuation_hu(rng, artery_hu)[tissues])
        sides.append(side_truth(carotid, tissues, fine))
        _label(labels, *carotid_tissues(carotid, grid))
    return Phantom(
        Volume(_acquire(rng, image, grid), grid.affine),
        Volume(labels, grid.affine),
        Truth(seed=seed, left=sides[0], right=sides[1]),
    )


def _label(labels: NDArray[np.uint8], where: NDArray[np.intp], tissues: NDArray[np.uint8]) -> None:
    """A plaque thins to nothing at its rim, and the specks left there are not further plaques."""
    labels.put(where[tissues == Tissue.LUMEN], LABELS["vessel"])
    if len(plaque := where[np.isin(tissues, PLAQUE)]):
        mask = np.zeros(labels.shape, bool)
        mask.put(plaque, True)
        piece = label(mask, np.ones((3, 3, 3)))[0].take(plaque)
        labels.put(plaque[piece == np.bincount(piece).argmax()], LABELS["plaque"])


def _attenuation_hu(rng: Generator, artery_hu: float) -> NDArray[np.int16]:
    hu = np.zeros(len(Tissue), np.int16)
    hu[Tissue.WALL] = rng.uniform(45, 80)
    hu[Tissue.FIBROUS] = rng.uniform(70, 115)
    hu[Tissue.CORE] = rng.uniform(15, 55)
    hu[Tissue.CALCIUM] = rng.uniform(300, 1500)
    hu[Tissue.LUMEN] = artery_hu
    return hu


def _acquire(rng: Generator, fine: NDArray[np.int16], grid: Grid) -> NDArray[np.int16]:
    """A scanner's partial volume, blur of about 1 mm, and noise with a grain."""
    total = fine[::2] + fine[1::2]  # eight voxels of bone still fit 16 bits
    total = total[:, ::2] + total[:, 1::2]
    image = (total[..., ::2] + total[..., 1::2]).astype(np.float32) / 8
    sigma_mm = rng.uniform(0.8, 1.2) / _FWHM_PER_SIGMA
    image = gaussian_filter(image, sigma_mm / grid.spacing_xyz_mm[::-1], truncate=3)
    noise = gaussian_filter(rng.standard_normal(grid.shape, np.float32), (0, 0.6, 0.6))
    return np.rint(image + noise * (rng.uniform(8, 25) / noise.std())).astype(np.int16)
