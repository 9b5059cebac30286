"""Prints the accuracy table of docs/measurements.md. Run it with `python -m` and a first seed."""

import sys
from collections import Counter

import numpy as np

from model.phantom.make import make_phantom
from model.report.carotid.measure import measure_carotid
from tests.model.report.carotid.shapes import draw, left_carotid, mirrored, moved
from tests.model.report.carotid.trees import random_tree, verdict


def analytic(seed):
    """Each side's measurements, true minimum diameter and true stenosis."""
    uniform = np.random.default_rng(seed).uniform
    distal, tubes, truths = uniform(4.2, 6), [], []
    for place in (list, mirrored):
        trunk, external = left_carotid(distal, uniform(3, 5))
        percent = uniform(30, 80)
        narrowest = distal * (1 - percent / 100)
        shift = (uniform(-0.5, 0.5) * (distal - narrowest), 0, 0)
        width = uniform(narrowest, distal) if uniform() < 0.5 else None
        lesion = (uniform(13, 25), narrowest, uniform(8, 20), shift, width, uniform(0, np.pi))
        tubes += place([trunk.narrowed(*lesion), external])
        truths.append((narrowest, percent))
    in_plane = uniform(0.35, 0.7)
    spacing = (in_plane, in_plane, uniform(0.5, 1.25))
    report = measure_carotid(*draw(moved(tubes, uniform(-25, 25, 3)), spacing))
    return [(report.left, *truths[0]), (report.right, *truths[1])]


def phantoms(seed):
    phantom = make_phantom(seed)
    report = measure_carotid(phantom.labels, phantom.scan)
    return [
        (side, truth.min_lumen_diameter_mm or None, truth.stenosis_nascet_percent)
        for side, truth in ((report.left, phantom.truth.left), (report.right, phantom.truth.right))
    ]


def summary(pairs, tolerance):
    measured, true = np.array(pairs, float).T
    errors = abs(measured - true)[np.isfinite(measured + true)]
    return (
        f"median {np.median(errors):.2f}, worst {errors.max():.2f}; "
        f"{(errors <= tolerance).sum()} of {len(errors)} within {tolerance}; "
        f"{(np.isnan(measured) & np.isfinite(true)).sum()} withheld; "
        f"{(np.isfinite(measured) & np.isnan(true)).sum()} of {np.isnan(true).sum()} guessed"
    )


def trees(seed):
    mask, scan, truths = random_tree(seed)
    report = measure_carotid(mask, scan)
    return [verdict(getattr(report, name), truth) for name, truth in truths.items()]


if __name__ == "__main__":
    first = int(sys.argv[1])
    for cases in (analytic, phantoms):
        sides = [side for seed in range(first, first + 50) for side in cases(seed)]
        print(cases.__name__)
        print("  mm:", summary([(s and s.min_lumen_diameter_mm, mm) for s, mm, _ in sides], 0.3))
        print("  points:", summary([(s and s.stenosis_nascet_percent, p) for s, _, p in sides], 3))
    print("trees", Counter(each for seed in range(first, first + 100) for each in trees(seed)))
