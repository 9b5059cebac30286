"""What a CT scanner makes of a patient: its voxels, blur, noise and artefacts."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from model.phantom.anatomy.patient import Drawn, Patient
from model.phantom.grid import Grid
from model.scans.points import Floats

HU_RANGE = (-1024, 3071)
_FWHM_PER_SIGMA = 2.355
_THICKEST_DRAWN_MM = 0.9  # a thicker slice is the mean of several that are drawn
_WIDEST_APERTURE_MM = 1.3  # a coarser grid samples a sharp scan, as resampling does
_VOXELS_AT_A_TIME = 2**24


@dataclass(frozen=True, eq=False)
class Scanner:
    spacing_xyz_mm: Floats
    slices_averaged: int
    blur_xyz_mm: Floats  # the full width at half maximum
    sharpening: float  # of an edge-enhancing kernel, which overshoots
    noise_hu: float
    grain_xyz_mm: Floats

    @classmethod
    def random(cls, rng: Generator, voxel_mm: float | None = None) -> "Scanner":
        """With `voxel_mm`, its scans are already resampled to cubes of that side."""
        pixel = round(rng.triangular(0.35, 0.48, 0.72), 2)
        step = round(rng.uniform(0.45, 1) if rng.random() < 0.82 else rng.uniform(1, 2.5), 2)
        blur, grain = rng.uniform(0.55, 1.5), rng.uniform(0.15, 0.55)
        return cls(
            np.full(3, voxel_mm) if voxel_mm else np.array([pixel, pixel, step]),
            1 if voxel_mm else int(np.ceil(step / _THICKEST_DRAWN_MM)),
            np.array([blur, blur, rng.uniform(0.5, 1.3) * max(step, blur)]),
            rng.uniform(0.3, 1.2) * (rng.random() < 0.3),
            np.exp(rng.uniform(np.log(4), np.log(36))) / max(step, 1) ** 0.5,
            np.array([grain, grain, rng.uniform(0, 0.5)]),
        )

    def scan(self, rng: Generator, patient: Patient, grid: Grid) -> Drawn:
        image, look_alikes, voxels = self._draw(patient, grid)
        per_mm = 1 / self.spacing_xyz_mm[::-1]
        sigma = self.blur_xyz_mm[::-1] / _FWHM_PER_SIGMA * per_mm
        image = gaussian_filter(image, sigma, truncate=3)
        if self.sharpening:
            image += self.sharpening * (
                image - gaussian_filter(image, sigma * (0, 1.5, 1.5), truncate=3)
            )
        _add_streaks(rng, image, patient, grid)
        noise = rng.standard_normal(grid.shape, np.float32)
        noise = gaussian_filter(noise, self.grain_xyz_mm[::-1] * per_mm, truncate=2.5)
        shoulders = np.interp(grid.z, (-70, -25), (rng.uniform(1, 2), 1))  # they absorb the beam
        noise *= (self.noise_hu / noise[::4].std() * shoulders).astype(np.float32)[:, None, None]
        image += noise
        if rng.random() < 0.2:
            _interpolate_slices(rng, image, self.spacing_xyz_mm[2])
        return Drawn(np.rint(image.clip(*HU_RANGE, out=image), out=image), look_alikes, voxels)

    def _draw(self, patient: Patient, grid: Grid) -> Drawn:
        count = self.slices_averaged
        step_mm = self.spacing_xyz_mm / (1, 1, count)
        within = (np.arange(count) - (count - 1) / 2) * step_mm[2]
        image, labels, volumes = np.empty(grid.shape, "f4"), np.empty(grid.shape, "u1"), []
        planes = max(1, _VOXELS_AT_A_TIME // (image[0].size * count))
        for top in range(0, len(image), planes):
            thin = Grid(grid.x, grid.y, np.add.outer(grid.z[top : top + planes], within).ravel())
            hu, look_alikes, voxels = patient.draw(thin, np.minimum(step_mm, _WIDEST_APERTURE_MM))
            image[top : top + planes] = hu.reshape(-1, count, *hu.shape[1:]).mean(axis=1)
            labels[top : top + planes] = look_alikes[count // 2 :: count]
            volumes.append(voxels / count)
        return Drawn(image, labels, np.sum(volumes, axis=0))


def _add_streaks(rng: Generator, image: NDArray[np.float32], patient: Patient, grid: Grid) -> None:
    """Rays from dental fillings and from undiluted contrast, and bands between the shoulders."""
    sources = (  # the chance, where it lies, the half-height, the strength in HU, the reach
        (0.4, (rng.uniform(-28, 28), -55, rng.uniform(15, 45)), (2, 8), (40, 350), 45),
        (0.4, (rng.uniform(-45, 45), -38, rng.uniform(-105, -75)), (5, 16), (30, 220), 25),
        (0.3, (rng.choice([-400, 400]), 0, rng.uniform(-80, -35)), (10, 25), (10, 45), 900),
    )
    for chance, source, half_mm, strength_hu, reach_mm in sources:
        if rng.random() > chance:
            continue
        x, y, z = grid.offsets_from(patient.posture.place(source)[0])
        count = int(rng.uniform(50, 160) * max(1, reach_mm / 60))
        angles = np.linspace(0, np.pi, count, endpoint=False)
        fading = np.exp(-((z.ravel() / rng.uniform(*half_mm)) ** 2)) * rng.uniform(*strength_hu)
        first, second = (
            np.interp(np.arctan2(y, x), angles, rng.normal(size=count), period=np.pi)
            / (1 + np.hypot(x, y) / reach_mm)
            for _ in range(2)
        )
        for at in np.flatnonzero(fading > 1):
            phase = grid.z[at] / 2.5
            image[at] += fading[at] * (np.cos(phase) * first + np.sin(phase) * second)


def _interpolate_slices(rng: Generator, image: NDArray[np.float32], step_mm: float) -> None:
    """Replaces short runs of slices by blends of their neighbours, as some exports do.

    A slanting vessel then appears twice and faintly, as it also does when the patient swallows.
    """
    below, longest = 0, max(1, round(rng.uniform(1.5, 6) / step_mm))
    while (above := below + 1 + int(longest * rng.random() ** 2)) < len(image):
        for at in range(below + 1, above):
            share = (at - below) / (above - below)
            image[at] = (1 - share) * image[below] + share * image[above]
        below = above
