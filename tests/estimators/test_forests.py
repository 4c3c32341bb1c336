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

MODELS_WITH_IMPORTANCES = [
    CascadeForestClassifier(n_estimators=6, max_layers=2, patience=None),
    ShapeletForestClassifier(n_estimators=12),
    DrCIFClassifier(n_estimators=12),
]
MODELS = [*MODELS_WITH_IMPORTANCES, ProximityForestClassifier(n_estimators=12)]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param).set_params(random_state=0, n_jobs=1)


def bumps(count, seed, min_length=60, max_length=60):
    """Noise with a dip (class 0) or a bump (class 1) from step 20 to step 30."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 2
    series = [rng.normal(0, 0.3, rng.integers(min_length, max_length + 1)) for _ in y]
    for x, label in zip(series, y, strict=True):
        x[20:30] += 2 if label else -2
    return series, y


@parametrize_with_checks([clone(model).set_params(n_jobs=1) for model in MODELS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_learns_several_channels(model):
    assert model.fit(motions(60, 48)).score(motions(60, 48, seed=1)) >= 0.9


def test_learns_unequal_lengths_with_gaps_and_predicts_longer_series(model):
    train, y_train = bumps(40, seed=0, min_length=35, max_length=69)
    test, y_test = bumps(40, seed=1, min_length=32, max_length=89)
    for x in train:
        x[5:8] = np.nan
    assert model.fit(train, y_train).score(test, y_test) >= 0.9


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-20), (0, 1e200)])
def test_units_and_an_outlier_do_not_matter(model, offset, scale):
    train, y_train = bumps(30, seed=0)
    test, y_test = bumps(30, seed=1)
    train[0][3] = -1e30
    model.fit(np.array(train) * scale + offset, y_train)
    assert model.score(np.array(test) * scale + offset, y_test) >= 0.95


def test_brief_pulses_keep_their_height(model):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).normal(0, 1e-30, (40, 100))
    X[:, 50] = 1 + y
    model.set_params(n_estimators=20).fit(X[:20], y[:20])
    assert model.score(X[20:], y[20:]) == 1


@pytest.mark.parametrize("length", [1, 2, 3, 40])
def test_constant_and_very_short_series_and_a_class_of_one(model, length):
    y = np.array([0] * 9 + [1] * 9 + [2])
    X = np.repeat(y[:, None].astype(float), length, axis=1)
    probabilities = model.set_params(n_estimators=20).fit(X, y).predict_proba(X)

    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(probabilities[:-1].argmax(axis=1), y[:-1])
    assert probabilities[-1, 2] > probabilities[:-1, 2].max()


def test_identical_series_get_the_shares_of_their_classes(model):
    model.fit(np.ones((40, 10)), [0, 0, 0, 1] * 10)
    probabilities = model.predict_proba(np.ones((1, 10)))
    assert probabilities[0] == pytest.approx([0.75, 0.25], abs=0.2)


def test_the_result_depends_on_the_seed_and_not_on_threads_or_the_batch(model):
    train = two_patterns(30, 40)
    test = two_patterns(60, 40, seed=1).X
    test[::2, :, 25:] = np.nan
    expected = model.fit(train).predict_proba(test)

    np.testing.assert_array_equal(model.predict_proba(test[6:7]), expected[6:7])
    model.set_params(n_jobs=3).fit(train)
    np.testing.assert_array_equal(model.predict_proba(test), expected)
    model.set_params(random_state=1).fit(train)
    assert (model.predict_proba(test) != expected).any()


def test_save_and_load(model, tmp_path):
    model.fit(motions(20, 32)).save(tmp_path / "model.safetensors")
    loaded = load_model(tmp_path / "model.safetensors")
    new = motions(20, 32, seed=1)

    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))


@pytest.mark.parametrize("model", MODELS_WITH_IMPORTANCES, indirect=True)
def test_importances_find_the_channel_and_the_time_steps_that_matter(model):
    series, y = bumps(40, seed=0, min_length=200, max_length=200)
    noise = np.random.default_rng(1).normal(size=(40, 200))
    X = np.stack([noise, series], axis=1)
    importances = model.set_params(n_estimators=40).fit(X, y).time_importances_

    assert importances
    for values in importances.values():
        assert values.shape == (2, 200)
        assert values.sum() == pytest.approx(1)
        on_the_bump = values[1, 20:30].mean()
        assert on_the_bump > 2 * values[0].mean()
        assert on_the_bump > 2 * values[1, 150:].mean()


def test_filled_gaps_are_counted_in_fit_and_predict():
    X = np.random.default_rng(0).normal(size=(8, 12))
    X[0, 3] = np.nan
    X[5, 4:6] = np.nan
    X[6, 9:] = np.nan  # This is a shorter series, not a gap.
    model = ShapeletForestClassifier(n_estimators=2, random_state=0)
    with pytest.warns(UserWarning, match="interpolated 3 missing"):
        model.fit(X, np.arange(8) % 2)
    with pytest.warns(UserWarning, match="interpolated 1 missing"):
        model.predict(X[:2])


def faint_bumps(count, seed, rare_share):
    """Noise, with a faint bump in the series of the rare class."""
    is_rare = np.arange(count) < rare_share * count
    X = np.random.default_rng(seed).normal(size=(count, 12))
    X[is_rare, 3:8] += 1.2
    return X, np.where(is_rare, "rare", "common")


def test_balanced_class_weights_find_a_rare_class(model):
    train = faint_bumps(400, seed=0, rare_share=0.02)
    X, y = faint_bumps(200, seed=1, rare_share=0.5)
    model.set_params(n_estimators=20)
    if isinstance(model, CascadeForestClassifier):
        model.set_params(max_layers=1)
    plain = model.fit(*train).predict(X)
    balanced = model.set_params(class_weight="balanced").fit(*train).predict(X)

    plain_recall = np.mean(plain[y == "rare"] == "rare")
    assert np.mean(balanced[y == "rare"] == "rare") > plain_recall + 0.25
    assert np.mean(balanced[y == "common"] == "common") > 0.85


def test_class_weights_scale_the_votes_and_are_saved(model, tmp_path):
    X, y = faint_bumps(30, seed=0, rare_share=0.3)
    new, _ = faint_bumps(30, seed=1, rare_share=0.5)
    expected = model.fit(X, y).predict_proba(new) * [1, 4]  # 8 to the power 2/3
    model.set_params(class_weight={"rare": 8}).fit(X, y).save(tmp_path / "model")
    probabilities = load_model(tmp_path / "model").predict_proba(new)
    np.testing.assert_allclose(probabilities, expected / expected.sum(axis=1)[:, None], atol=1e-3)

    assert set(model.set_params(class_weight={"common": 0}).fit(X, y).predict(X)) == {"rare"}
    with pytest.raises(ValueError, match="class_weight"):
        model.set_params(class_weight={"absent": 2}).fit(X, y)
