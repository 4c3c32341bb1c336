"""An array of overlapping windows is recognised, in any order, and other arrays are not."""

import numpy as np
import pytest

from fusiongaf import Split
from fusiongaf.data import make_folds, motions, two_patterns
from fusiongaf.data.overlaps import recover_windows


@pytest.mark.parametrize("seed", range(20))
def test_no_fold_trains_on_a_sample_that_it_tests(seed):
    """Every reading is distinct, so windows share a sample only if they share a value."""
    random = np.random.default_rng(seed)
    length = random.integers(12, 50)
    step = random.integers(1, length // 2 + 1)
    shape = (random.integers(1, 4), random.integers(1, 4), 25 * length)
    recordings = random.permutation(np.prod(shape)).reshape(shape).astype(np.float32)
    firsts = range(0, shape[2] - length, step)
    X = random.permutation([x[:, at : at + length] for x in recordings for at in firsts])

    split = recover_windows(Split(X))
    assert split.windows.step == step
    assert len(split.windows.recording.breaks) == len(recordings) - 1
    np.testing.assert_array_equal(split.X, X)
    for train, test in make_folds(split, 3).pairs:
        assert not np.isin(X[test], X[train]).any()


def test_windows_that_were_thinned_at_random_or_repeat_exactly_are_kept_as_they_are():
    random = np.random.default_rng(0)
    for line in (random.normal(size=300), np.tile(random.normal(size=7), 40)):
        X = np.lib.stride_tricks.sliding_window_view(line, 20)[:, None]
        X = random.permutation(X)[: len(X) // 2]
        split = recover_windows(Split(X))
        assert split.windows
        np.testing.assert_array_equal(split.X, X)


@pytest.mark.parametrize(
    "X",
    [
        motions(40, 30).X,
        two_patterns(40, 64).X,
        np.zeros((9, 1, 20)),
        np.pad(motions(40, 16).X, [(0, 0), (0, 0), (20, 20)]),
        *(np.arange(6.0 * length).reshape(6, 1, length) for length in range(1, 7)),
    ],
)
def test_other_series_are_left_alone(X):
    split = Split(X)
    assert recover_windows(split) is split
