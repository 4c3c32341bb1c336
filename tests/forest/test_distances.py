from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from fusiongaf.forest.elastic import DTW, ERP, LCSS, MSM, TWE, WDTW, elastic
from fusiongaf.forest.proximity import _FIRST, nearest
from fusiongaf.forest.series import Lines
from fusiongaf.forest.shapelets import distance
from fusiongaf.forest.trees import workspace

KINDS = [DTW, WDTW, LCSS, ERP, MSM, TWE]


def bank_of(random, lengths):
    values = random.normal(size=(len(lengths), 1, max(lengths))).cumsum(axis=2)
    return Lines.join((values, np.array(lengths))).flat()


@given(st.integers(0, 2**16), st.integers(1, 200), st.integers(1, 200))
def test_shapelet_distance_is_the_least_over_all_offsets(seed, n, span):
    random = np.random.default_rng(seed)
    bank, lengths = bank_of(random, [n, span])
    length = random.integers(1, span + 1)
    start = random.integers(span - length + 1)
    line, test, used = bank[0, :n], np.array([0, start, length, span, 1], np.int32), min(length, n)
    gaps = sliding_window_view(line, used) - bank[1, start : start + used].astype(float)
    expected = np.sqrt((gaps**2).sum(axis=1).min() * length / used)
    exact = distance(line, test, bank, lengths, np.inf, workspace(0))
    assert exact == pytest.approx(expected, 1e-5)
    for threshold in np.array([0.1, 0.99999, 1, 1.00001, 3]) * exact:
        assert (distance(line, test, bank, lengths, threshold, workspace(0)) > threshold) == (exact > threshold)


def textbook(kind, x, y, window, first, second):
    """Each distance's own recurrence, with no pruning. Indices count from 1."""
    n, m, x, y = len(x), len(y), [0.0, *map(float, x)], [0.0, *map(float, y)]

    def move(new, a, b):
        return first if a <= new <= b or a >= new >= b else first + min(abs(new - a), abs(new - b))

    @cache
    def cost(i, j):
        if i == j == 0:
            return 0
        if min(i, j) < 0 or abs(i - j) > window + abs(n - m) or (0 in (i, j) and kind not in (LCSS, ERP)):
            return np.inf
        both, down, across, gap = cost(i - 1, j - 1), cost(i - 1, j), cost(i, j - 1), abs(x[i] - y[j])
        if kind in (DTW, WDTW):
            weight = 1 / (1 + np.exp(-first * (abs(i - j) - max(n, m) / 2))) if kind == WDTW else 1
            return weight * gap**2 + min(both, down, across)
        if kind == LCSS:
            return min(both + (0 if gap <= first else 2), down + 1, across + 1)
        if kind == ERP:
            return min(both + gap, down + abs(x[i] - first), across + abs(y[j] - first))
        if kind == MSM:
            return min(both + gap, down + move(x[i], x[i - 1], y[j]), across + move(y[j], x[i], y[j - 1]))
        return min(
            both + gap + abs(x[i - 1] - y[j - 1]) + 2 * first * abs(i - j),
            down + abs(x[i] - x[i - 1]) + first + second,
            across + abs(y[j] - y[j - 1]) + first + second,
        )

    return cost(n, m)


@pytest.mark.parametrize("kind", KINDS)
def test_elastic_distances_match_their_recurrences_under_any_bound(kind):
    random = np.random.default_rng(kind)
    for _ in range(60):
        x, y = (random.normal(size=random.integers(1, 12)) for _ in range(2))
        settings = random.integers(12), random.random(), random.random()
        expected = textbook(kind, x, y, *settings)
        for bound in (np.inf, expected * 1.001, expected * 0.999 - 1e-9):
            found = elastic(kind, x, y, *settings, bound, np.full((4, 20), -1e9))
            assert found == (pytest.approx(expected) if bound >= expected else np.inf)


@pytest.mark.parametrize("kind", KINDS)
def test_a_series_follows_its_nearest_exemplar(kind):
    random = np.random.default_rng(kind)
    for _ in range(25):
        bank, lengths = bank_of(random, random.integers(12, 16, 5))
        *exemplars, line = (values[:length] for values, length in zip(bank, lengths, strict=True))
        window, setting = random.integers(1000), random.integers(100)
        settings = len(line) * window // 1000, _FIRST[kind, setting], setting % 10 / 90
        shares = len(line) + lengths[:4] if kind == LCSS else 1
        distances = np.array([textbook(kind, line, exemplar, *settings) for exemplar in exemplars]) / shares
        test = np.array([0, kind, window, setting, 0, 1, 2, 3, -1], np.int32)
        assert nearest(line, test, bank, lengths, np.inf, workspace(16)) == distances.argmin()
