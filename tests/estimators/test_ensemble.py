"""The ensemble is the weighted mean of its members, whichever library they come from."""

import threading
import warnings
from unittest import mock

import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fusiongaf import (
    CascadeForestClassifier,
    DrCIFClassifier,
    EnsembleClassifier,
    FusionClassifier,
    FusionRidgeClassifier,
    FusionTransformer,
    load_model,
)
from fusiongaf.data import motions
from fusiongaf.estimators import ensemble
from fusiongaf.estimators.registry import make_model
from fusiongaf.estimators.stacking import mixture_weights
from fusiongaf.features.backbone import _kept_network
from fusiongaf.training.config import ModelConfig

TRAIN = motions(32, 24)
NEW = motions(16, 24, seed=1)


def small_network(**options):
    """It runs on the CPU, where a seed gives the same result every time."""
    network = FusionClassifier("cnn", 4, epochs=8, learning_rate=0.01, device="cpu")
    return network.set_params(**options)


def small_cascade(**options):
    cascade = CascadeForestClassifier(("crf", "rsf"), n_estimators=5, max_layers=1, n_jobs=1)
    return cascade.set_params(**options)


def small_ensemble(**options):
    model = EnsembleClassifier(small_network(), small_cascade(), random_state=3)
    return model.set_params(**options)


class FirstClass(ClassifierMixin, BaseEstimator):
    """It has only `predict`, and remembers its training data."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.seen_ = X
        return self

    def predict(self, X):
        return np.repeat(self.classes_[0], len(X))


@parametrize_with_checks([small_ensemble(network=small_network(batch_size=100, epochs=4))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_is_the_weighted_mean_of_its_members_fitted_alone():
    trees = ExtraTreesClassifier(5, random_state=3).fit(TRAIN.X.reshape(32, -1), TRAIN.y)
    alone = [
        small_network(random_state=3).fit(TRAIN).predict_proba(NEW),
        small_cascade(random_state=3).fit(TRAIN).predict_proba(NEW),
        trees.predict_proba(NEW.X.reshape(16, -1)),
    ]
    expected = np.average(alone, axis=0, weights=[2, 1, 1])

    model = small_ensemble(extra=[ExtraTreesClassifier(5)], weights=[2, 1, 1]).fit(TRAIN)
    probabilities, by_member = model.predict_with_members(NEW)

    assert list(by_member) == ["network", "cascade", "ExtraTreesClassifier"]
    np.testing.assert_allclose(list(by_member.values()), alone, atol=1e-7)
    np.testing.assert_allclose(probabilities, expected, atol=1e-7)
    np.testing.assert_allclose(model.predict_proba(NEW), expected, atol=1e-7)
    # The ensemble works on copies.
    assert model.network.random_state is None
    assert not hasattr(model.network, "classes_")


def test_members_are_fitted_through_their_public_fit():
    class HalfData(DrCIFClassifier):
        def fit(self, X, y=None):
            return super().fit(X[::2], y)

    split = TRAIN[np.argsort(TRAIN.y, kind="stable")]
    member = HalfData(3, n_jobs=1, random_state=0)
    votes = small_ensemble(extra=[member]).fit(split).member_probabilities(NEW)
    alone = DrCIFClassifier(3, n_jobs=1, random_state=0).fit(split[::2])
    np.testing.assert_array_equal(votes["HalfData"], alone.predict_proba(NEW))


def test_gaps_are_reported_once():
    X = TRAIN.X.copy()
    X[0, 0, 5] = np.nan
    with warnings.catch_warnings(record=True, action="always") as caught:
        small_ensemble().fit(X, TRAIN.y)
    assert sum("interpolated" in str(warning.message) for warning in caught) == 1


@pytest.mark.uses_gpu
def test_the_default_members_learn_with_no_download():
    _kept_network.cache_clear()
    with (
        mock.patch.object(ModelConfig, "default_epochs", return_value=20),
        mock.patch("timm.create_model", side_effect=ConnectionError),
        pytest.warns(UserWarning, match="without its image blocks"),
    ):
        model = EnsembleClassifier(random_state=0).fit(TRAIN)
    assert list(model.members_) == ["network", "cascade", "ridge"]
    assert model.weights_.argmax() == 2
    expected_network = "cnn-mha" if torch.cuda.is_available() else "cnn"
    assert model.members_["network"].setup_.network == expected_network
    assert model.score(NEW) >= 0.85


@pytest.mark.parametrize(
    ("model", "joins"),
    [
        (EnsembleClassifier(), True),
        (EnsembleClassifier("cnn"), False),
        (EnsembleClassifier(cascade=small_cascade()), False),
        (EnsembleClassifier(extra=["drcif"]), False),
        (EnsembleClassifier(weights=[2, 1]), False),
        (EnsembleClassifier(ridge=False), False),
        (EnsembleClassifier("cnn", ridge=True), True),
        (make_model("ensemble", size=8), True),
        (make_model("ensemble", network="cnn"), False),
    ],
)
def test_the_ridge_model_joins_when_no_member_is_named(model, joins):
    assert ("ridge" in model._make_members()) == joins


def test_named_members_get_equal_weights_unless_asked():
    assert small_ensemble().fit(TRAIN).weights_.tolist() == [0.5, 0.5]
    model = small_ensemble(extra=[FirstClass()], weights="held-out").fit(motions(96, 24))
    assert model.weights_[2] < 0.15
    assert len(model.members_["FirstClass"].seen_) == 96


def test_held_out_weights_maximise_the_posterior():
    likelihoods = np.random.default_rng(0).random((2, 30)) ** [[1], [3]]

    def cost(weight):
        weights = np.array([weight, 1 - weight])
        return -np.log(weights @ likelihoods).sum() - np.log(weights) @ [1, 8]

    expected = minimize_scalar(cost, bounds=(0, 1)).x
    found = mixture_weights(likelihoods, np.array([1.0, 8.0]))
    np.testing.assert_allclose(found, [expected, 1 - expected], atol=1e-4)


def test_with_one_series_a_class_the_weights_are_the_prior():
    model = small_ensemble(ridge=FusionRidgeClassifier(blocks="levels")).fit(TRAIN[:4])
    np.testing.assert_allclose(model.weights_, [0.1, 0.1, 0.8])


def test_any_classifier_may_join_on_unequal_lengths():
    def ramp(height, length):
        return np.tile(np.linspace(0, height, length), (2, 1))

    ramps = [ramp(1 + length % 2, length) for length in range(12, 24)]
    images = make_pipeline(FusionTransformer(4, flatten=True), LogisticRegression())
    model = small_ensemble(extra=[FirstClass(), FirstClass(), RidgeClassifier(1e-3), images])
    model.fit(ramps, ["low", "tall"] * 6)

    extra_names = list(model.members_)[2:]
    assert extra_names == ["FirstClass", "FirstClass_2", "RidgeClassifier", "LogisticRegression"]
    stretched = model.members_["FirstClass"].seen_[0]
    np.testing.assert_allclose(stretched, ramp(1, 23).ravel(), atol=1e-12)
    votes = model.member_probabilities([ramp(2, 50)])
    assert votes["FirstClass"].tolist() == [[1, 0]]
    assert votes["RidgeClassifier"][0, 1] > 0.7
    np.testing.assert_allclose(np.sum(list(votes.values()), axis=2), 1, atol=1e-6)


def test_a_loaded_ensemble_is_the_saved_one(tmp_path):
    ridge = FusionRidgeClassifier(blocks="levels", device="cpu")
    saved = small_ensemble(extra=(DrCIFClassifier(3),), ridge=ridge, weights=(1, 2, 3, 4))
    saved.fit(TRAIN)
    saved.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert repr(loaded) == repr(saved)
    np.testing.assert_array_equal(loaded.predict_proba(NEW), saved.predict_proba(NEW))
    np.testing.assert_array_equal(loaded.fit(TRAIN).predict_proba(NEW), saved.predict_proba(NEW))


def test_save_names_the_member_that_it_cannot_hold(tmp_path):
    path = tmp_path / "model"
    path.write_text("an older model")
    model = small_ensemble(extra=[RidgeClassifier()]).fit(TRAIN)
    with pytest.raises(ValueError, match="member RidgeClassifier"):
        model.save(path)
    assert path.read_text() == "an older model"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1]}, "must be 2 numbers"),
        ({"weights": "best"}, "held-out"),
        ({"ridge": "yes"}, "ridge must be"),
        ({"weights": [0, 0]}, "must be 2 numbers"),
        ({"extra": RidgeClassifier()}, "list of scikit-learn classifiers"),
        ({"extra": [LinearRegression()]}, "list of scikit-learn classifiers"),
        ({"extra": [RidgeClassifier]}, "list of scikit-learn classifiers"),
        ({"cascade": RidgeClassifier()}, "go in extra"),
        ({"network": small_network(recipe="mine")}, "recipe"),
    ],
    ids=str,
)
def test_bad_options_are_refused_before_any_work(options, message):
    with (
        mock.patch.object(CascadeForestClassifier, "_fit", side_effect=AssertionError),
        pytest.raises((ValueError, TypeError), match=message),
    ):
        small_ensemble(**options).fit(TRAIN)


def pretend_gpu():
    """The ensemble then uses two threads, while its network still runs on the CPU."""
    find_device = mock.Mock(return_value=torch.device("cuda", 0))
    return mock.patch.multiple(ensemble, find_device=find_device, _check_network=mock.Mock())


def test_with_a_gpu_the_members_are_fitted_at_once_to_the_same_result():
    expected = small_ensemble().fit(TRAIN).predict_proba(NEW)
    both_started = threading.Barrier(2, timeout=60)

    def wait_before_fit(member_class):
        original = member_class._fit

        def fit(*arguments, **options):
            both_started.wait()
            original(*arguments, **options)

        return mock.patch.object(member_class, "_fit", fit)

    with pretend_gpu(), wait_before_fit(FusionClassifier), wait_before_fit(CascadeForestClassifier):
        model = small_ensemble().fit(TRAIN)
    np.testing.assert_array_equal(model.predict_proba(NEW), expected)


def test_ctrl_c_stops_the_cascade_too():
    endless = small_ensemble(cascade=small_cascade(max_layers=10**9, patience=None))
    n_threads = threading.active_count()
    with (
        pretend_gpu(),
        mock.patch.object(FusionClassifier, "_fit", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        endless.fit(TRAIN)
    assert not hasattr(endless, "classes_")
    assert threading.active_count() <= n_threads + 1  # tqdm keeps one


@pytest.mark.gpu
def test_the_graph_is_captured_while_the_cascade_grows():
    model = EnsembleClassifier(FusionClassifier("cnn", epochs=30), random_state=0).fit(motions())
    for member in model.members_.values():
        assert member.score(motions(seed=1)) > 0.9
