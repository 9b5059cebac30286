"""A seed becomes a scan, its labels and its true measurements."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from model.phantom.anatomy.drawing import OTHER_ARTERY, VEIN
from model.phantom.anatomy.patient import Patient, box_of
from model.phantom.anatomy.tissues import PLAQUE, Tissue, carotid_tissues
from model.phantom.curves import STEP_MM
from model.phantom.grid import Grid
from model.phantom.scanner import Scanner
from model.phantom.truth import Truth, side_truth
from model.scans.points import Floats
from model.scans.volume import Volume

# Both bifurcations; all that a CTA covers; or a small block, mostly somewhere along a carotid.
View = Literal["bifurcations", "wide", "crop"]

LABELS = {"background": 0, "vessel": 1, "plaque": 2}
LOCATOR_LABELS = {"background": 0, "carotid": 1, "other_artery": OTHER_ARTERY, "vein": VEIN}
_AROUND_FORK_MM = (-36, 58)  # along the carotids
_CROP_MM = np.array([76, 76, 64])


@dataclass(frozen=True)
class Phantom:
    scan: Volume  # HU
    labels: Volume
    locator_labels: Volume
    truth: Truth


def make_phantom(seed: int, view: View = "bifurcations", voxel_mm: float | None = None) -> Phantom:
    """A seed gives the same patient and the same scanner in every view."""
    patient, rng = Patient.random(seed), np.random.default_rng([seed, 2])
    scanner = Scanner.random(rng, voxel_mm)
    low, high = _field_of_view(rng, patient, view)
    axes = zip(low.round(), high, scanner.spacing_xyz_mm, strict=True)
    grid = Grid(*(np.arange(*ends, dtype=float) for ends in axes))
    hu, look_alikes, voxels = scanner.scan(rng, patient, grid)
    volumes_ml = voxels * grid.spacing_xyz_mm.prod() / 1000

    label_of = np.zeros(len(Tissue), np.uint8)
    label_of[Tissue.LUMEN], label_of[PLAQUE] = LABELS["vessel"], LABELS["plaque"]
    labels, sides = np.zeros(grid.shape, np.uint8), []
    for (carotid, disease), volume_ml in zip(patient.carotids.items(), volumes_ml, strict=True):
        box = box_of(carotid, grid)
        own = label_of[carotid_tissues(carotid, disease, grid[box])]
        np.copyto(labels[box], own, where=own > 0)
        sides.append(side_truth(carotid, disease, volume_ml))
    truth = Truth(seed=seed, left=sides[0], right=sides[1])
    vessels = np.where(labels > 0, LOCATOR_LABELS["carotid"], look_alikes).astype(np.uint8)
    scan, affine = hu.astype(np.int16), grid.affine
    return Phantom(Volume(scan, affine), Volume(labels, affine), Volume(vessels, affine), truth)


def _field_of_view(rng: Generator, patient: Patient, view: View) -> tuple[Floats, Floats]:
    """The lowest and the highest corner."""
    carotids = list(patient.carotids)
    if view == "wide":
        centre = patient.posture.place((0, 5, 0))[0] + rng.normal(0, (6, 10, 0))
        half = rng.uniform(95, 130)
        below = patient.posture.place(patient.arch.aorta[3, :3])[0, 2] - rng.uniform(10, 50)
        above = patient.posture.place((0, 0, rng.uniform(105, 200)))[0, 2]
        return np.append(centre[:2] - half, below), np.append(centre[:2] + half, above)
    if view == "bifurcations":
        first, last = (round(mm / STEP_MM) for mm in _AROUND_FORK_MM)
        points = np.vstack([c.trunk.curve.points[c.fork + first : c.fork + last] for c in carotids])
        return points.min(0) - (20, 24, 0), points.max(0) + (20, 20, 0)

    carotid, chance = carotids[rng.integers(2)], rng.random()
    trunk = carotid.trunk
    if chance < 0.33:
        centre = trunk.curve.points[carotid.fork] + (0, 0, 8)
    elif chance < 0.94:
        # More often near the ends, where it takes the most to tell a carotid from its neighbours.
        labelled = trunk.curve.points[trunk.labelled]
        centre = labelled[int(rng.beta(0.6, 0.9) * (len(labelled) - 1))]
    else:
        centre = patient.posture.place(rng.uniform((-65, -70, -160), (65, 60, 125)))[0]
    # A network that always sees a carotid learns to find one in every vein.
    centre = centre + rng.normal(0, (24, 24, 12) if rng.random() < 0.35 else 8, 3)
    return centre - _CROP_MM / 2, centre + _CROP_MM / 2
