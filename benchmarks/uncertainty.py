"""`python -m benchmarks.uncertainty MODEL IMAGES LABELS`: what a model's uncertainty is worth.

IMAGES and LABELS are folders of held-out cases, with one file of the same name in each.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from model.report.measure import remeasure
from model.report.schema import Report
from model.scans.labels import read_labels
from model.segmenter import Segmenter
from model.train.evaluate.metrics import dice

MAP_LEVELS = (0, 1, 26, 128, 256)
WORST_SHARE = 0.2


@dataclass(frozen=True)
class Case:
    report: Report
    true_ml: dict[str, float]
    dice: float  # the mean over labels
    voxels: np.ndarray  # in each band of the map
    wrong_voxels: np.ndarray


def score(segmenter: Segmenter, image: Path, labels: Path) -> Case:
    result = segmenter.segment(image)
    report, mask, doubt = result.report, result.mask_volume.voxels, result.uncertainty_volume.voxels
    truth = read_labels(labels, result.mask_volume, report.model.labels)
    scores = [dice(mask == value, truth.voxels == value) for value in report.model.labels]
    return Case(
        report,
        remeasure(report, truth, result.scan).volumes_ml,
        float(np.mean([each for each in scores if each is not None])),
        np.histogram(doubt, MAP_LEVELS)[0],
        np.histogram(doubt[mask != truth.voxels], MAP_LEVELS)[0],
    )


def summary(cases: Sequence[Case]) -> Iterator[str]:
    for name in cases[0].true_ml:
        low, high = np.array([case.report.volume_ranges_ml[name] for case in cases]).T
        true = np.array([case.true_ml[name] for case in cases])
        found = np.array([case.report.volumes_ml[name] for case in cases])
        yield (
            f"{name}: the range holds the true volume in {np.sum((low <= true) & (true <= high))}"
            f" of {len(cases)} cases; its median width is {np.median((high - low) / found):.0%} of"
            f" the volume, whose median error is {np.median(np.abs(found - true) / found):.1%}"
        )

    scores = np.array([case.report.uncertainty_score or 1 for case in cases])
    dices = np.array([case.dice for case in cases])
    worst = round(WORST_SHARE * len(cases))
    found = set(np.argsort(-scores)[:worst]) & set(np.argsort(dices)[:worst])
    yield (
        f"score: {scores.min():.2f} to {scores.max():.2f}; rank correlation with Dice (mean"
        f" {dices.mean():.3f}) is {spearmanr(scores, dices)[0]:.2f}; the {worst} highest scores"
        f" hold {len(found)} of the {worst} worst cases"
    )

    voxels, wrong = np.sum([(case.voxels, case.wrong_voxels) for case in cases], axis=0)
    for band, (low, high) in enumerate(pairwise(MAP_LEVELS)):
        yield (
            f"map {low} to {high - 1}: {voxels[band] / voxels.sum():.1%} of voxels,"
            f" {wrong[band] / voxels[band]:.2%} of them wrong,"
            f" {wrong[band] / wrong.sum():.0%} of all errors"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("images", type=Path)
    parser.add_argument("labels", type=Path)
    given = parser.parse_args()
    segmenter = Segmenter.load(given.model)
    images = sorted(given.images.glob("[!.]*"))
    print(*summary([score(segmenter, path, given.labels / path.name) for path in images]), sep="\n")
