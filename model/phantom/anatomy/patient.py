"""A seed's patient, and their attenuation at each point of any grid."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from model.phantom.anatomy.carotids import Arch, Carotid, random_carotid
from model.phantom.anatomy.disease import Disease, random_disease
from model.phantom.anatomy.drawing import SIDES, Attenuation, Drawing
from model.phantom.anatomy.posture import Posture
from model.phantom.anatomy.skeleton import METAL_HU, draw_skeleton
from model.phantom.anatomy.soft_tissue import draw_air, draw_soft_tissue
from model.phantom.anatomy.tissues import Tissue, carotid_tissues
from model.phantom.anatomy.vessels import draw_sheath, draw_veins, other_arteries
from model.phantom.grid import Box, Grid
from model.scans.points import Floats

_CAROTID_REACH_MM = 10  # from an axis, plaque and wall included


class Drawn(NamedTuple):
    hu: NDArray[np.float32]
    look_alikes: NDArray[np.uint8]  # the labels of the other large vessels
    voxels: Floats  # [side, Tissue]: the volume of each part of each carotid


@dataclass(frozen=True, eq=False)
class Patient:
    seed: int
    posture: Posture
    tissue: Attenuation
    arch: Arch
    carotids: dict[Carotid, Disease]  # the left, then the right

    @classmethod
    def random(cls, seed: int) -> "Patient":
        rng = np.random.default_rng([seed, 0])
        posture, tissue, arch = Posture.random(rng), Attenuation.random(rng), Arch.random(rng)
        fork_z = float(np.clip(rng.normal(-2, 11), -30, 20))
        carotids = [random_carotid(rng, side, fork_z, arch, posture) for side in SIDES]
        return cls(seed, posture, tissue, arch, {c: random_disease(rng, c) for c in carotids})

    def draw(self, grid: Grid, aperture_xyz_mm: Floats) -> Drawn:
        """Values are averaged over an aperture around each point."""
        rng = np.random.default_rng([self.seed, 1])
        d = Drawing(rng, grid, float(aperture_xyz_mm.mean()), self.posture, self.tissue)
        body = draw_soft_tissue(d)
        draw_skeleton(d)
        draw_air(d, body)
        injected = rng.choice([*SIDES, 0])
        for carotid in self.carotids:
            draw_sheath(d, carotid)
            draw_veins(d, carotid, self.arch, carotid.side == injected)

        artery_hu = self.tissue.artery * (1 + rng.uniform(-0.12, 0.12) * np.tanh(grid.z / 90))
        arteries = other_arteries(d, self.arch, list(self.carotids))
        for lumen in arteries:
            d.fill(lumen.grown(rng.uniform(0.4, 1.1)), self.tissue.muscle)
        for lumen in arteries[:2]:  # calcium in the arch, which is no carotid plaque
            d.fill(d.patchy(lumen.grown(1.5), rng.uniform(0, 0.3)), rng.uniform(500, 1300))
        volumes = [
            _draw_carotid(d, carotid, disease, artery_hu, aperture_xyz_mm)
            for carotid, disease in self.carotids.items()
        ]
        for lumen in arteries:  # after the carotids, whose walls would close their origins
            d.fill(lumen, artery_hu, 0.015 * self.tissue.artery)
        return Drawn(d.hu, d.look_alikes, np.array(volumes))


def box_of(carotid: Carotid, grid: Grid) -> Box:
    points = np.vstack([carotid.trunk.curve.points, carotid.external.curve.points])
    return grid.box(points.min(0) - _CAROTID_REACH_MM, points.max(0) + _CAROTID_REACH_MM)


def _draw_carotid(
    d: Drawing, carotid: Carotid, disease: Disease, artery_hu: Floats, aperture_xyz_mm: Floats
) -> Floats:
    """Takes eight samples in each voxel, since calcium and a tight lumen are thinner than one."""
    rng, box = d.rng, box_of(carotid, d.grid)
    hu = np.zeros(len(Tissue))
    hu[Tissue.WALL], hu[Tissue.FIBROUS], hu[Tissue.CORE] = rng.uniform((40, 50, 0), (95, 125, 60))
    hu[Tissue.CALCIUM] = max(rng.uniform(450, 2000), d.tissue.artery + 150)
    hu[Tissue.STENT] = METAL_HU * rng.uniform(0.6, 1.6)
    spread = np.zeros(len(Tissue))
    spread[[Tissue.FIBROUS, Tissue.CORE, Tissue.CALCIUM]] = 10, 10, 0.18 * hu[Tissue.CALCIUM]

    canvas = d.hu[box]
    tissues = carotid_tissues(carotid, disease, d.grid[box].doubled(aperture_xyz_mm / 4))
    where = np.flatnonzero(tissues)
    found = tissues.take(where)
    z, y, x = (index // 2 for index in np.unravel_index(where, tissues.shape))
    lumps = d.lumps[box][z, y, x]
    lumen_hu = artery_hu[box[0]][z] + 0.015 * d.tissue.artery * lumps
    values = np.where(found >= Tissue.OTHER_LUMEN, lumen_hu, hu[found] + spread[found] * lumps)
    np.add.at(canvas, (z, y, x), ((values - canvas[z, y, x]) / 8).astype(np.float32))
    return np.bincount(found, minlength=len(Tissue)) / 8
