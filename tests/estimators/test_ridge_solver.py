"""The closed-form validation, against scikit-learn's ridge fitted again for each fold."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from fusiongaf import Split, load
from fusiongaf.estimators.ridge import solver
from fusiongaf.estimators.ridge.validation import Validation, sampling_order

RANDOM = np.random.default_rng(0)
FEATURES = RANDOM.normal(size=(30, 8)) / np.sqrt(8)
TARGETS = FEATURES @ RANDOM.normal(size=(8, 2)) + RANDOM.normal(1, 0.7, size=(30, 2))
GRAM = torch.from_numpy(FEATURES @ FEATURES.T)


def refit(rows, penalty):
    """The predictions for all series, from a fit on `rows`."""
    table = np.column_stack([FEATURES, np.full(30, solver.INTERCEPT_FEATURE)])
    return Ridge(penalty, fit_intercept=False).fit(table[rows], TARGETS[rows]).predict(table)


def three_folds(one_at_a_time=False):
    """Each fold also leaves out the neighbours of its series, as for overlapping windows."""
    rows = np.arange(30)
    left_out = np.abs(rows - np.array([[4.5], [14.5], [24.5]])) < 7
    return Validation(np.zeros(30, int), rows // 10, left_out, one_at_a_time, "")


def held_out_by_refitting(validation, penalty):
    if validation.one_at_a_time:
        return np.array([refit(np.arange(30) != row, penalty)[row] for row in range(30)])
    by_fold = np.array([refit(~rows, penalty) for rows in validation.left_out])
    return by_fold[validation.fold_of, np.arange(30)]


def check_solution(solution, validation, basis):
    expected = held_out_by_refitting(validation, solution.penalty)
    np.testing.assert_allclose(solution.held_out, expected[solution.scored_rows], atol=1e-7)
    predicted = FEATURES @ basis.T @ solution.dual.numpy() + solution.intercept.numpy()
    np.testing.assert_allclose(predicted, refit(np.arange(30), solution.penalty), atol=1e-7)
    for other in (solution.penalty / 10, solution.penalty * 10):
        errors = [expected - TARGETS, held_out_by_refitting(validation, other) - TARGETS]
        assert np.square(errors[0]).sum() < np.square(errors[1]).sum()


@pytest.mark.parametrize("one_at_a_time", [True, False])
def test_the_exact_solution_equals_refitting(one_at_a_time):
    validation = three_folds(one_at_a_time)
    solution = solver.solve_exactly(GRAM, torch.from_numpy(TARGETS), validation)
    check_solution(solution, validation, FEATURES)


def test_the_streaming_solution_is_exact_when_the_landmarks_span_the_features():
    ridge = solver.StreamingRidge(GRAM[:12, :12], n_targets=2, validation=three_folds())
    for rows in torch.arange(30).split(7):
        ridge.add(GRAM[rows, :12], torch.from_numpy(TARGETS)[rows])
    check_solution(ridge.solve(), three_folds(), FEATURES[:12])


def validate(split):
    codes = np.unique(split.y, return_inverse=True)[1]
    return Validation.for_split(split, codes, np.random.default_rng(0))


def test_groups_stay_whole_though_a_rare_class_has_only_one():
    groups = np.arange(40) // 4
    labels = np.where(np.arange(40) == 0, 2, np.arange(40) % 2)
    validation = validate(Split(np.zeros((40, 1, 3)), labels, groups))
    assert validation.method == "whole groups"
    assert all(len(set(validation.fold_of[groups == group])) == 1 for group in range(10))
    assert np.flatnonzero(~validation.can_score()).tolist() == [0]


def test_windows_that_overlap_a_fold_are_left_out_with_it(tmp_path):
    np.savez(tmp_path / "log.npz", X=RANDOM.normal(size=(400, 2)), y=np.arange(400) // 200)
    split = load(tmp_path / "log.npz", window=10, step=2).train
    validation = validate(split)
    assert validation.method == "stretches of time"
    starts = split.windows.offsets
    for fold, left_out in enumerate(validation.left_out):
        distances = np.abs(starts[~left_out, None] - starts[validation.fold_of == fold])
        assert distances.min() >= 10


def test_a_sample_keeps_rare_classes_and_several_series_of_each():
    rare = np.repeat([0, 1, 2], [5000, 1000, 3])
    counts = np.bincount(rare[sampling_order(rare, RANDOM)[:600]])
    np.testing.assert_allclose(counts, [497, 100, 3], atol=4)
    assert counts[2] == 3
    many = np.repeat(np.arange(1000), 5)
    assert set(np.bincount(many[sampling_order(many, RANDOM)[:600]])) == {0, 4}
