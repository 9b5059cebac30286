"""The bundled model, on subjects that it never saw."""

import numpy as np
import pytest
import SimpleITK as sitk

from model import Segmenter
from model.folder import BUNDLED_DIR

FOLDER = BUNDLED_DIR / "hippocampus"


def test_dice_on_the_test_subjects_is_what_the_docs_say(shared):
    data, segmenter = shared / "data/hippocampus", Segmenter.load(FOLDER)
    overlap, scores = sitk.LabelOverlapMeasuresImageFilter(), []
    for scan in sorted((data / "imagesTs").iterdir()):
        truth = sitk.ReadImage(data / "labelsTs" / scan.name, sitk.sitkUInt8)
        overlap.Execute(segmenter.segment(scan).mask, truth)
        scores.append([overlap.GetDiceCoefficient(label) for label in (1, 2)])
    assert len(scores) == 40
    assert np.mean(scores, axis=0) == pytest.approx([0.889, 0.868], abs=0.002)


def test_it_is_small_and_carries_its_licence():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 10_000_000
    assert "CC BY-SA 4.0" in (FOLDER / "LICENSE.md").read_text(encoding="utf-8")
