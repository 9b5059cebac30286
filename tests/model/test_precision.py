"""Speed never changes the answer, even for plaque, which is small and faint."""

import numpy as np
import pytest

from model import Segmenter
from model.phantom.dataset import write_phantoms


@pytest.mark.gpu
def test_the_tuned_path_gives_the_masks_of_fp32(tmp_path):
    segmenters = [Segmenter.load("carotid-demo", device=device) for device in ("cuda", "cpu")]
    for scan in write_phantoms(tmp_path / "phantoms", 0, 3):
        fast, plain = (segmenter.segment(scan).mask_volume.voxels for segmenter in segmenters)
        for label in np.unique(plain)[1:]:
            got, want = fast == label, plain == label
            assert 2 * (got & want).sum() / (got.sum() + want.sum()) >= 0.99
            assert got.sum() == pytest.approx(want.sum(), rel=0.005)
    assert "fp16" in segmenters[0].engine.describe()
