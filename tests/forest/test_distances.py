"""Shapelet and elastic distances, against their textbook definitions."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from fusiongaf.forest.elastic import DTW, ERP, LCSS, MSM, TWE, WDTW, elastic_distance
from fusiongaf.forest.inputs import Signals
from fusiongaf.forest.proximity import METRIC_PARAMETERS, nearest_exemplar
from fusiongaf.forest.shapelets import shapelet_distance
from fusiongaf.forest.trees import make_workspace

METRICS = [DTW, WDTW, LCSS, ERP, MSM, TWE]


def random_walks(rng, lengths):
    """Padded signals of these lengths, a row each, and their lengths."""
    values = rng.normal(size=(len(lengths), 1, max(lengths))).cumsum(axis=2)
    return Signals.concatenate((values, np.array(lengths))).flatten()


@given(seed=st.integers(0, 2**16), n=st.integers(1, 200), source_length=st.integers(1, 200))
def test_shapelet_distance_is_the_smallest_over_all_offsets(seed, n, source_length):
    rng = np.random.default_rng(seed)
    walks, lengths = random_walks(rng, [n, source_length])
    signal = walks[0, :n]
    length = rng.integers(1, source_length + 1)
    start = rng.integers(source_length - length + 1)
    feature = np.array([0, start, length, source_length, 1], np.int32)

    def distance(threshold):
        return shapelet_distance(signal, feature, walks, lengths, threshold, make_workspace(0))

    overlap = min(length, n)
    shapelet = walks[1, start : start + overlap].astype(float)
    squared_distances = ((sliding_window_view(signal, overlap) - shapelet) ** 2).sum(axis=1)
    exact = distance(np.inf)
    assert exact == pytest.approx(np.sqrt(squared_distances.min() * length / overlap), rel=1e-5)
    for threshold in np.array([0.1, 0.99999, 1, 1.00001, 3]) * exact:
        assert (distance(threshold) > threshold) == (exact > threshold)


def textbook_distance(metric, x, y, window, parameter, penalty):
    """Each distance's own recurrence, with no pruning. Indices count from 1."""
    n = len(x)
    m = len(y)
    x = [0.0, *map(float, x)]
    y = [0.0, *map(float, y)]

    def split_or_merge(value, a, b):
        if a <= value <= b or a >= value >= b:
            return parameter
        return parameter + min(abs(value - a), abs(value - b))

    @cache
    def cost(i, j):
        if i == j == 0:
            return 0
        if min(i, j) < 0 or abs(i - j) > window + abs(n - m):
            return np.inf
        if min(i, j) == 0 and metric not in (LCSS, ERP):
            return np.inf

        diagonal = cost(i - 1, j - 1)
        above = cost(i - 1, j)
        left = cost(i, j - 1)
        error = abs(x[i] - y[j])
        if metric == DTW:
            return error**2 + min(diagonal, above, left)
        if metric == WDTW:
            weight = 1 / (1 + np.exp(-parameter * (abs(i - j) - max(n, m) / 2)))
            return weight * error**2 + min(diagonal, above, left)
        if metric == LCSS:
            return min(diagonal + (0 if error <= parameter else 2), above + 1, left + 1)
        if metric == ERP:
            return min(
                diagonal + error,
                above + abs(x[i] - parameter),
                left + abs(y[j] - parameter),
            )
        if metric == MSM:
            return min(
                diagonal + error,
                above + split_or_merge(x[i], x[i - 1], y[j]),
                left + split_or_merge(y[j], x[i], y[j - 1]),
            )
        return min(
            diagonal + error + abs(x[i - 1] - y[j - 1]) + 2 * parameter * abs(i - j),
            above + abs(x[i] - x[i - 1]) + parameter + penalty,
            left + abs(y[j] - y[j - 1]) + parameter + penalty,
        )

    return cost(n, m)


@pytest.mark.parametrize("metric", METRICS)
def test_elastic_distances_match_their_recurrences_under_any_bound(metric):
    rng = np.random.default_rng(metric)
    for _ in range(60):
        x = rng.normal(size=rng.integers(1, 12))
        y = rng.normal(size=rng.integers(1, 12))
        options = {"window": rng.integers(12), "parameter": rng.random(), "penalty": rng.random()}
        expected = textbook_distance(metric, x, y, **options)
        for bound in (np.inf, expected * 1.001, expected * 0.999 - 1e-9):
            dirty = np.full((4, 20), -1e9)
            found = elastic_distance(metric, x, y, **options, upper_bound=bound, workspace=dirty)
            assert found == (pytest.approx(expected) if bound >= expected else np.inf)


@pytest.mark.parametrize("metric", METRICS)
def test_a_series_follows_its_nearest_exemplar(metric):
    rng = np.random.default_rng(metric)
    for _ in range(25):
        walks, lengths = random_walks(rng, rng.integers(12, 16, 5))
        *exemplars, signal = (walk[:length] for walk, length in zip(walks, lengths, strict=True))
        window = rng.integers(1000)
        setting = rng.integers(100)
        options = {
            "window": len(signal) * window // 1000,
            "parameter": METRIC_PARAMETERS[metric, setting],
            "penalty": setting % 10 / 90,
        }
        distances = np.array([textbook_distance(metric, signal, y, **options) for y in exemplars])
        if metric == LCSS:
            distances = distances / (len(signal) + lengths[:4])

        feature = np.array([0, metric, window, setting, 0, 1, 2, 3, -1], np.int32)
        nearest = nearest_exemplar(signal, feature, walks, lengths, np.inf, make_workspace(16))
        assert nearest == distances.argmin()
