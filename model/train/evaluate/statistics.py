"""Estimates with 95 % intervals, for observations of which a patient may have several.

Each statistic is a function of sums over the observations, so a resample only adds up patients.
"""

import warnings
from collections.abc import Callable, Sequence
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel
from scipy import stats

RESAMPLES = 2000
FEWEST_PATIENTS = 5
LIMIT_SD = 1.96

Floats = NDArray[np.float64]
Patients = Sequence[int]  # each observation's


class Estimate(BaseModel):
    """Any part that the data do not define is None."""

    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None


def mean(values: ArrayLike, patients: Patients) -> Estimate:
    """Given several columns, the mean of their means. NaN is left out."""
    columns = np.column_stack([np.asarray(values, float)]).T
    terms = [*np.nan_to_num(columns), *np.isfinite(columns)]
    count = len(columns)
    return _bootstrap(lambda sums: np.mean(sums[:count] / sums[count:], axis=0), terms, patients)


def limit_of_agreement(differences: ArrayLike, patients: Patients, sign: int) -> Estimate:
    """Bland and Altman's lower limit for a `sign` of -1, and their upper one for 1."""

    def limit(sums: Floats) -> Floats:
        n, total, squares = sums
        return total / n + sign * LIMIT_SD * np.sqrt((squares - total**2 / n).clip(0) / (n - 1))

    each = np.asarray(differences, float)
    return _bootstrap(limit, [np.ones_like(each), each, each**2], patients)


def icc(ratings: ArrayLike, patients: Patients) -> Estimate:
    """Shrout and Fleiss's ICC(2,1), of absolute agreement, from [observation, rater]."""
    x = np.asarray(ratings, float)
    x, k = x - x[:1, :1], x.shape[1]  # so that equal ratings leave no rounding error

    def ratio(sums: Floats) -> Floats:
        n, squares, row_squares, totals = sums[0], sums[1], sums[2], sums[3:]
        grand = totals.sum(0) ** 2 / (n * k)
        rows, raters = row_squares / k - grand, (totals**2).sum(0) / n - grand
        error = (squares - grand - rows - raters) / ((n - 1) * (k - 1))
        rows, raters = rows / (n - 1), raters / (k - 1)
        return (rows - error) / (rows + (k - 1) * error + k * (raters - error) / n)

    return _bootstrap(ratio, [np.ones(len(x)), (x**2).sum(1), x.sum(1) ** 2, *x.T], patients)


def weighted_kappa(pairs: Sequence[tuple[int, int]], classes: int, patients: Patients) -> Estimate:
    """Cohen's, with linear weights, of ordered classes that are numbered from 0."""
    from statsmodels.stats.inter_rater import cohens_kappa

    def kappa(table: Floats) -> float:
        return cohens_kappa(table.reshape(classes, classes), wt="linear", return_results=False)

    cells = np.eye(classes**2)[[first * classes + second for first, second in pairs]]
    return _bootstrap(lambda sums: np.apply_along_axis(kappa, 0, sums), list(cells.T), patients)


def proportion(hits: Sequence[bool], patients: Patients) -> Estimate:
    """A bootstrap is too sure of a share near 0 or 1, so the interval holds Wilson's too."""
    if not hits:
        return Estimate()
    found = mean(hits, patients)
    low, high = stats.binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    if found.ci_low is not None and found.ci_high is not None:
        low, high = min(low, found.ci_low), max(high, found.ci_high)
    return Estimate(value=found.value, ci_low=low, ci_high=high)


def signed_rank_p(differences: ArrayLike, patients: Patients) -> float | None:
    """Wilcoxon's two-sided test of each patient's mean difference. None if all of them are 0."""
    each = np.asarray(differences, float)
    totals, counts = _by_patient([each, np.ones_like(each)], patients)
    means = (totals / counts).round(12)  # so that ties stay ties
    return float(stats.wilcoxon(means).pvalue) if means.any() else None


def _by_patient(terms: Sequence[ArrayLike], patients: Patients) -> Floats:
    index = np.unique(patients, return_inverse=True)[1]
    return np.array([np.bincount(index, np.asarray(term, float)) for term in terms], float)


def _bootstrap(
    statistic: Callable[[Floats], Floats], terms: Sequence[ArrayLike], patients: Patients
) -> Estimate:
    """`statistic` takes each term's sum, along the first axis."""
    if not len(patients):
        return Estimate()
    sums = _by_patient(terms, patients)
    count = sums.shape[1]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of 0 / 0
        value = float(statistic(sums.sum(1)))
        if not isfinite(value) or count < FEWEST_PATIENTS:
            return Estimate(value=value if isfinite(value) else None)
        resampled = stats.bootstrap(
            list(sums),
            lambda *drawn, axis: statistic(np.array([term.sum(axis) for term in drawn])),
            n_resamples=RESAMPLES,
            batch=100,
            paired=True,
            method="percentile",
            rng=0,
        ).bootstrap_distribution
    defined = resampled[np.isfinite(resampled)]
    if len(defined) < 0.95 * RESAMPLES:
        return Estimate(value=value)
    # Plain percentiles are too close together for few patients (Hesterberg 2015, Am Stat 69:371).
    tail = stats.norm.cdf(stats.t.ppf(0.025, count - 1) * np.sqrt(count / (count - 1)))
    low, high = np.quantile(defined, [tail, 1 - tail])
    if np.isclose(low, high, rtol=1e-9, atol=1e-12):  # a sample with no spread shows none
        return Estimate(value=value)
    return Estimate(value=value, ci_low=low, ci_high=high)
