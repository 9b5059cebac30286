"""Scoring one pair of 512×512×600 masks from their files, against MedPy, which takes 8 GB."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from medpy.io import load
from medpy.metric import binary

from benchmarks.table import Row, timed
from model.scans.volume import Volume
from model.scans.write import write_nifti
from model.train.evaluate.folders import evaluate_folders


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, name) for name in ("predicted", "true")]
        for seed, folder in enumerate(folders):
            folder.mkdir()
            write_nifti(_mask(seed), folder / "case.nii.gz")
        values = {}

        def ours() -> None:
            score = evaluate_folders(*folders).scores[0]
            values["ours"] = score.dice, score.hd95

        def medpy() -> None:
            (predicted, header), (true, _) = (load(str(f / "case.nii.gz")) for f in folders)
            distance = binary.hd95(predicted.T, true.T, header.get_voxel_spacing()[::-1])
            values["medpy"] = binary.dc(predicted.T, true.T), distance

        seconds, baseline = timed(ours), timed(medpy, repeats=1)
    np.testing.assert_allclose(values["ours"], values["medpy"], rtol=1e-6)
    note = "equal Dice and HD95; ours also counts lesions"
    yield Row("evaluate one label, 512×512×600", seconds, baseline, "MedPy", note=note)


def _mask(seed: int) -> Volume:
    """Two vessels through the whole scan, an organ, and islands that leave nothing to crop."""
    rng = np.random.default_rng(seed)
    voxels = np.zeros((600, 512, 512), np.uint8)
    y, x = np.ogrid[:512, :512]
    shift = rng.uniform(-3, 3, 2)
    for z, plane in enumerate(voxels):
        sway = 20 * np.sin(z / 50) + shift
        plane |= (abs(x - 256 - sway[0]) - 60) ** 2 + (y - 200 - sway[1]) ** 2 < 8**2
        plane |= (x - 256 - shift[0]) ** 2 + (y - 330 - shift[1]) ** 2 < 80**2 - (z - 200) ** 2
    for corner in rng.integers(voxels.shape, size=(20, 3)):
        voxels[tuple(map(slice, corner, corner + 4))] = 1
    return Volume(voxels, np.diag([0.45, 0.45, 0.6, 1]))
