"""The statistics give the answers of published worked examples, and their intervals hold."""

import numpy as np
import pytest

from model.train.evaluate import statistics
from model.train.evaluate.statistics import Estimate


def test_limits_of_agreement_of_bland_and_altman_1986():
    """Lancet 327:307, table 1. They print 2 SD of 38.8 around -2.1, where we take 1.96."""
    large = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
    errors, patients = np.subtract(large, mini), range(17)
    bias = statistics.mean(errors, patients)
    low, high = (statistics.limit_of_agreement(errors, patients, s).value for s in (-1, 1))
    assert (round(bias.value, 1), round((high - low) / 2 / 1.96, 1)) == (-2.1, 38.8)
    assert (bias.ci_low, bias.ci_high) == pytest.approx((-22.0, 17.8), abs=2)  # theirs is by t


def test_icc_of_shrout_and_fleiss_1979():
    """Psychol Bull 86:420, tables 2 and 4."""
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert round(statistics.icc(ratings, range(6)).value, 2) == 0.29


def test_weighted_kappa_of_altman_1991():
    """Practical Statistics for Medical Research, section 14.3: 85 xeromammograms."""
    table = [[21, 12, 0, 0], [4, 17, 1, 0], [3, 9, 15, 2], [0, 0, 0, 1]]
    pairs = [cell for cell, count in np.ndenumerate(table) for _ in range(count)]
    kappa = statistics.weighted_kappa(pairs, 4, range(85))
    assert kappa.ci_low < round(kappa.value, 2) == 0.57 < kappa.ci_high


def test_wilsons_interval_of_newcombe_1998_where_a_bootstrap_has_none():
    """Stat Med 17:857, table 1."""
    none = statistics.proportion([False] * 20, range(20))
    assert (none.value, none.ci_low, round(none.ci_high, 4)) == (0, 0, 0.1611)


def test_the_signed_rank_test_of_darwins_maize_counts_each_patient_once():
    """Wilcoxon 1945, Biometrics Bulletin 1:80, gives 0.041."""
    gaps = [6, 8, 14, 16, 23, 24, 28, 29, 41, -48, 49, 56, 60, -67, 75]
    assert round(statistics.signed_rank_p(gaps * 3, [*range(15)] * 3), 3) == 0.041
    assert statistics.signed_rank_p([0, 0], [1, 2]) is None


def test_intervals_hold_the_true_mean_though_a_patients_scans_are_alike():
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(12), 4)
    samples = rng.normal(size=(200, 12))[:, patients] + rng.normal(0, 0.2, (200, 48))
    found = [statistics.mean(sample, patients) for sample in samples]
    assert 0.91 <= np.mean([one.ci_low < 0 < one.ci_high for one in found]) <= 0.99


def test_what_the_data_do_not_define_is_withheld():
    assert statistics.mean([1, 2, 3, 4, 5], [1, 1, 2, 3, 4]) == Estimate(value=3)
    assert statistics.mean([1] * 9, range(9)) == Estimate(value=1)
    assert statistics.mean([], []) == statistics.proportion([], []) == Estimate()
    assert statistics.icc([[0.1, 0.1]] * 9, range(9)) == Estimate()
    assert statistics.weighted_kappa([(0, 0)] * 9, 3, range(9)) == Estimate()
    assert statistics.limit_of_agreement([1], [1], 1) == Estimate()
