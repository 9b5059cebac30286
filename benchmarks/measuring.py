"""Measuring and showing a full-size carotid mask, from the arch to the circle of Willis."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import distance_transform_edt, find_objects
from skimage.morphology import skeletonize

from benchmarks.table import Row, timed
from model.folder import find_model
from model.report.carotid.measure import measure_carotid
from model.report.html.render import render_report
from model.report.measure import measure
from model.scans.scan import Scan
from model.scans.volume import Volume
from tests.model.report.carotid.shapes import arch_to_siphon, draw


def rows() -> Iterator[Row]:
    (left, left_external), right, others = arch_to_siphon(joined_above=True)
    tubes = [left.sleeve(5, 23, 1), left.narrowed(14, 1.5), left_external, *right, *others]
    mask, scan = draw(tubes, (0.5, 0.5, 0.5), box=((-128, -128, -165), (128, 128, 135)))
    (box,) = find_objects((mask.voxels == 1).view(np.uint8))

    def usual_first_steps() -> None:
        lumen = mask.voxels[box] == 1
        distance_transform_edt(lumen, sampling=mask.spacing_zyx_mm)[skeletonize(lumen)]

    yield Row(
        "measure a 512×512×600 arch-to-siphon mask",
        timed(lambda: measure_carotid(mask, scan)),
        timed(usual_first_steps, repeats=1),
        "skeleton and distance map of the cropped mask, nothing else",
    )
    report = measure(mask, Scan((scan,)), find_model("carotid-demo", None))
    yield Row("its HTML report", timed(lambda: render_report(report, scan, mask)))

    noise = np.random.default_rng(0).integers(0, 2, mask.voxels.shape, np.uint8)
    yield Row(
        "decline to measure 512×512×600 of noise",
        timed(lambda: measure_carotid(Volume(noise, mask.affine), scan)),
    )
