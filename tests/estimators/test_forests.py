"""What holds for the cascade and for each forest alone."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from fusiongaf import (
    CascadeForestClassifier,
    DrCIFClassifier,
    ProximityForestClassifier,
    ShapeletForestClassifier,
    load_model,
)
from fusiongaf.data import motions, two_patterns

MODELS = [
    CascadeForestClassifier(n_estimators=6, max_layers=2, patience=None),
    ShapeletForestClassifier(12),
    DrCIFClassifier(12),
    ProximityForestClassifier(12),
]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param).set_params(random_state=0, n_jobs=1)


def bumps(count, seed, lengths=(60, 61)):
    """Noise with a bump or a dip from step 20 to step 30."""
    random, y = np.random.default_rng(seed), np.arange(count) % 2
    series = [random.normal(0, 0.3, random.integers(*lengths)) for _ in y]
    for x, label in zip(series, y, strict=True):
        x[20:30] += 4 * label - 2
    return series, y


@parametrize_with_checks([clone(model).set_params(n_jobs=1) for model in MODELS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_learns_several_channels(model):
    assert model.fit(motions(60, 48)).score(motions(60, 48, seed=1)) >= 0.9


def test_learns_unequal_lengths_with_gaps_and_predicts_longer_series(model):
    series, y = bumps(40, 0, (35, 70))
    for x in series:
        x[5:8] = np.nan
    assert model.fit(series, y).score(*bumps(40, 1, (32, 90))) >= 0.9


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-20), (0, 1e200)])
def test_units_and_a_stray_value_do_not_matter(model, offset, scale):
    (train, y), (test, _) = bumps(30, 0), bumps(30, 1)
    train[0][3] = -1e30
    assert model.fit(np.array(train) * scale + offset, y).score(np.array(test) * scale + offset, y) >= 0.95


def test_brief_pulses_keep_their_height(model):
    y = np.arange(20) % 2
    X = np.random.default_rng(0).normal(0, 1e-30, (40, 100))
    X[:, 50] = 1 + np.tile(y, 2)
    assert model.set_params(n_estimators=20).fit(X[:20], y).score(X[20:], y) == 1


@pytest.mark.parametrize("length", [1, 2, 3, 40])
def test_constant_and_very_short_series_and_a_class_of_one(model, length):
    y = np.array([0] * 9 + [1] * 9 + [2])
    X = np.repeat(y[:, None] * 1.0, length, axis=1)
    probabilities = model.set_params(n_estimators=20).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities.argmax(axis=1) == y)[:-1].all() and probabilities[-1, 2] > probabilities[:-1, 2].max()


def test_identical_series_get_their_classes_shares(model):
    probabilities = model.fit(np.ones((40, 10)), [0, 0, 0, 1] * 10).predict_proba(np.ones((1, 10)))
    assert probabilities[0] == pytest.approx([0.75, 0.25], abs=0.2)


def test_the_result_depends_on_the_seed_and_not_on_threads_or_the_batch(model):
    train, test = two_patterns(30, 40), two_patterns(60, 40, seed=1).X
    test[::2, :, 25:] = np.nan
    expected = model.fit(train).predict_proba(test)
    np.testing.assert_array_equal(model.predict_proba(test[6:7]), expected[6:7])
    np.testing.assert_array_equal(model.set_params(n_jobs=3).fit(train).predict_proba(test), expected)
    assert (model.set_params(random_state=1).fit(train).predict_proba(test) != expected).any()


def test_save_and_load(model, tmp_path):
    model.fit(motions(20, 32)).save(tmp_path / "model.safetensors")
    loaded, new = load_model(tmp_path / "model.safetensors"), motions(20, 32, seed=1)
    assert type(loaded) is type(model) and loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))


@pytest.mark.parametrize("model", MODELS[:3], indirect=True)
def test_importances_find_the_channel_and_the_stretch_that_matter(model):
    series, y = bumps(40, 0, (200, 201))
    X = np.stack([np.random.default_rng(1).normal(size=(40, 200)), series], axis=1)
    importances = model.set_params(n_estimators=40).fit(X, y).time_importances_
    assert importances
    for values in importances.values():
        assert values.shape == (2, 200) and values.sum() == pytest.approx(1)
        assert values[1, 20:30].mean() > 2 * max(values[0].mean(), values[1, 150:].mean())


def test_filled_gaps_are_counted_in_fit_and_predict():
    X = np.random.default_rng(0).normal(size=(8, 12))
    X[0, 3], X[5, 4:6], X[6, 9:] = np.nan, np.nan, np.nan  # the last is a shorter series, not a gap
    with pytest.warns(UserWarning, match="interpolated 3 missing"):
        model = ShapeletForestClassifier(2, random_state=0).fit(X, np.arange(8) % 2)
    with pytest.warns(UserWarning, match="interpolated 1 missing"):
        model.predict(X[:2])
