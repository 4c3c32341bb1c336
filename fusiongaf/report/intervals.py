"""Confidence intervals for scores, where the tested series need not be independent."""

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from fusiongaf.data import Split

_TAIL = 0.025  # on each side of a 95% interval
_MAX_STRETCHES = 10


def accuracy_interval(correct: np.ndarray, split: Split, by_group: bool) -> tuple[float, float]:
    """The 95% interval of the mean of `correct`, which has a value for each series of `split`.

    The method is Korn and Graubard's (Survey Methodology 24, 1998): a Clopper–Pearson interval on
    the effective number of series, which comes from the variance between clusters.

    With `by_group`, each of two or more groups is one cluster. Otherwise windows are clustered
    into stretches of time, and whole series are taken to be independent.
    """
    accuracy = float(np.mean(correct))
    count = _count_without_overlap(split)
    clusters = _clusters(split, by_group, count)
    if clusters is not None:
        count = _effective_count(correct, clusters, count)
    right = accuracy * count
    wrong = count - right
    low = betaincinv(right, wrong + 1, _TAIL) if right > 0 else 0.0
    high = betaincinv(right + 1, wrong, 1 - _TAIL) if wrong > 0 else 1.0
    return float(low), float(high)


def rmse_interval(errors: np.ndarray, split: Split, by_group: bool) -> tuple[float, float] | None:
    """The 95% interval of the root mean square of `errors`, or None if there are too few.

    It is Student's interval for the logarithm of the mean square, from the variance between the
    clusters of `accuracy_interval`.
    """
    count = _count_without_overlap(split)
    clusters = _clusters(split, by_group, count)
    if clusters is None:
        if count < 2:
            return None
        clusters = np.arange(len(errors))
    squares = errors**2
    mean = float(squares.mean())
    if mean == 0:
        return 0.0, 0.0
    deviation = _variance_of_mean(squares / mean, clusters) ** 0.5
    factor = float(np.exp(stdtrit(clusters.max(), 1 - _TAIL) * deviation / 2))
    return mean**0.5 / factor, mean**0.5 * factor


def _variance_of_mean(values: np.ndarray, clusters: np.ndarray) -> float:
    residuals = np.bincount(clusters, weights=values - np.mean(values))
    n_clusters = len(residuals)
    return float(n_clusters / (n_clusters - 1) * np.sum(residuals**2) / len(values) ** 2)


def _count_without_overlap(split: Split) -> float:
    """The number of series; or the samples that the windows cover, in window lengths."""
    if not split.windows:
        return len(split)
    length = split.windows.length
    new_samples = np.diff(np.sort(split.windows.offsets)).clip(max=length)
    return 1 + float(new_samples.sum()) / length


def _clusters(split: Split, by_group: bool, count: float) -> np.ndarray | None:
    """Each series' cluster, from 0, or None if there are not two clusters."""
    if by_group and split.groups is not None:
        names, codes = np.unique(split.groups, return_inverse=True)
        if len(names) > 1:
            return codes
    n_stretches = min(_MAX_STRETCHES, int(count))
    if not split.windows or n_stretches < 2:
        return None
    ranks = split.windows.offsets.argsort().argsort()
    return ranks * n_stretches // len(split)


def _effective_count(correct: np.ndarray, clusters: np.ndarray, count: float) -> float:
    """How many independent series would give as certain an accuracy. It is at most `count`."""
    accuracy = np.mean(correct)
    variance = _variance_of_mean(correct, clusters)
    if variance > 0:
        count = min(count, accuracy * (1 - accuracy) / variance)
    # A variance from few clusters is itself uncertain: Student's t stands in for the normal.
    shrinkage = (ndtri(_TAIL) / stdtrit(clusters.max(), _TAIL)) ** 2
    return float(count * shrinkage)
