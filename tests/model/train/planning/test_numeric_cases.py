"""Against values from the authors' own fingerprint and planner."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from model.inference.recipe import coarsest_first, reorder
from model.scans.scan import Scan
from model.scans.volume import Volume
from model.train.dataset.fingerprint import fingerprint, modality_named
from model.train.planning.normalising import (
    intensity_statistics,
    normalisation,
)
from model.train.planning.spacing import Geometry


def test_fingerprint(shared):
    case = np.load(shared / "pipeline/cases/fingerprint.npz")
    fingerprints = [
        fingerprint(Scan((Volume(case[f"image_{i}"][0], np.eye(4)),)), case[f"label_{i}"])
        for i in range(3)
    ]
    got = intensity_statistics([one.samples[0] for one in fingerprints])
    np.testing.assert_allclose([got.mean, got.sd, got.low, got.high], case["ct_stats"], rtol=1e-5)
    np.testing.assert_array_equal(
        [one.cropped_shape for one in fingerprints], case["cropped_shapes"]
    )
    np.testing.assert_allclose(
        [one.size_ratio for one in fingerprints], case["size_ratios"], rtol=1e-5
    )


@pytest.mark.parametrize("index", range(4))
def test_planning(shared, index):
    case = json.loads((shared / "pipeline/cases/planning.json").read_text())["cases"][index]
    shapes, expected = np.array(case["cropped_shapes"]), case["expected"]
    geometry = Geometry(np.array(case["spacings"], float), shapes, shapes)

    transpose = coarsest_first(geometry.target_spacing())
    spacing_mm = reorder(geometry.target_spacing(), transpose)

    assert list(transpose) == expected["transpose_forward"]
    np.testing.assert_allclose(spacing_mm, expected["current_spacing"], rtol=1e-6)
    assert list(geometry.median_shape(spacing_mm, transpose)) == expected["median_shape"]
    modality = modality_named(case["modality"])
    assert (modality == "CT") == (expected["scheme"] == "CT")
    if modality != "CT":
        fingerprints = [SimpleNamespace(size_ratio=ratio) for ratio in case["size_ratios"]]
        assert normalisation(fingerprints, 0, modality).masked == expected["use_mask"]
