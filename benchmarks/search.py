"""A whole neck CTA through the bundled model: the default search against every window."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.table import Row
from model.folder import BUNDLED_DEFAULT, BUNDLED_DIR, LOCATOR_DIR
from model.phantom.dataset import write_phantoms
from model.segmenter import Segmenter
from model.train.evaluate.metrics import dice

SEED = 8100  # not among those that the model was trained on


def rows() -> Iterator[Row]:
    bundled = BUNDLED_DIR / BUNDLED_DEFAULT
    with tempfile.TemporaryDirectory() as scratch:
        (scan,) = write_phantoms(Path(scratch, "phantom"), SEED, None, view="wide")
        plain = Path(scratch, "plain")
        shutil.copytree(bundled, plain, ignore=shutil.ignore_patterns(LOCATOR_DIR))
        for folder, work in ((bundled, "with its locator"), (plain, "as any model, without it")):
            segmenter = Segmenter.load(folder)
            segmenter.warm_up()
            seconds, mask = _segment(segmenter, scan, exhaustive=False)
            baseline, every = _segment(segmenter, scan, exhaustive=True)
            note = f"{'×'.join(map(str, mask.shape))}, Dice {dice(mask, every):.3f} between them"
            yield Row(f"A whole neck, file to report, {work}", seconds, baseline, "all", note=note)


def _segment(segmenter: Segmenter, scan: Path, exhaustive: bool) -> tuple[float, NDArray[np.bool_]]:
    result = segmenter.segment(scan, exhaustive=exhaustive)
    return sum(result.report.seconds.values()), result.mask_volume.voxels > 0
