import numpy as np
import pytest
from scipy.stats import binomtest

from fusiongaf.data import Split
from fusiongaf.data.dataset import Recording, Windows
from fusiongaf.report.intervals import accuracy_interval, rmse_interval


def whole_series(count, groups=None):
    return Split(np.zeros((count, 1, 2)), groups=groups)


def windows(count, length, step):
    recording = Recording(np.zeros((count * step + length, 1)), np.array([0]))
    return Split(Windows(recording, np.arange(count) * step, length, step))


def coverage(draw, split, truth, by_group):
    intervals = [accuracy_interval(draw(), split, by_group) for _ in range(400)]
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize(("right", "count"), [(0, 5), (7, 10), (94, 100), (30, 30), (1, 1)])
def test_independent_series_get_the_exact_binomial_interval(right, count):
    interval = accuracy_interval(np.arange(count) < right, whole_series(count), by_group=False)
    assert interval == pytest.approx(binomtest(right, count).proportion_ci())


@pytest.mark.parametrize("n_groups", [2, 3, 6, 20])
def test_the_interval_covers_the_accuracy_on_new_groups(n_groups):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(n_groups), 300)
    split = whole_series(len(groups), groups)

    def draw():
        return random.random(len(groups)) < random.beta(18, 2, n_groups)[groups]

    assert coverage(draw, split, 0.9, by_group=True) > 0.9
    assert coverage(draw, split, 0.9, by_group=False) < 0.6


def test_the_interval_covers_the_accuracy_on_overlapping_windows():
    random = np.random.default_rng(0)

    def draw():
        """A window is right if its samples' sum is positive, so neighbours tend to agree."""
        return np.convolve(random.normal(size=1031), np.ones(32), "valid") > 0

    assert coverage(draw, windows(1000, 32, 1), 0.5, by_group=False) > 0.92
    assert coverage(draw, whole_series(1000), 0.5, by_group=False) < 0.6


def test_a_perfect_score_on_nearly_one_window_proves_little():
    low, high = accuracy_interval(np.ones(50, bool), windows(50, 100, 1), by_group=False)
    assert low < 0.1
    assert high == 1


@pytest.mark.parametrize("n_groups", [8, 200])
def test_the_rmse_interval_covers_the_true_rmse(n_groups):
    """Half of the squared error is shared within a group, so 200 series may count as few."""
    random = np.random.default_rng(0)
    groups = np.arange(200) % n_groups
    split = Split(np.zeros((200, 1, 1)), groups=groups)
    covered = []
    for _ in range(400):
        errors = random.normal(size=n_groups)[groups] + random.normal(size=200)
        low, high = rmse_interval(errors, split, by_group=True)
        covered.append(low < 2**0.5 < high)
    assert 0.85 < np.mean(covered) < 0.99
