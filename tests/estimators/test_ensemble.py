import threading
from unittest import mock

import numpy as np
import pytest
import torch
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
    FusionTransformer,
    load_model,
)
from fusiongaf.data import motions
from fusiongaf.estimators import ensemble

TRAIN, NEW = motions(32, 24), motions(16, 24, seed=1)


def network(**options):
    return FusionClassifier("cnn", 4, **{"epochs": 8, "learning_rate": 0.01, "device": "cpu"} | options)


def cascade(**options):
    return CascadeForestClassifier(("crf", "rsf"), **{"n_estimators": 5, "max_layers": 1, "n_jobs": 1} | options)


def small(**options):
    return EnsembleClassifier(**{"network": network(), "cascade": cascade(), "random_state": 3} | options)


class First(ClassifierMixin, BaseEstimator):
    """It has `predict` alone, and remembers what it was given."""

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), X
        return self

    def predict(self, X):
        return np.repeat(self.classes_[0], len(X))


@parametrize_with_checks([small(network=network(batch_size=100, epochs=4))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_is_the_weighted_mean_of_its_members_fitted_alone():
    model = small(extra=[ExtraTreesClassifier(5)], weights=[2, 1, 1]).fit(TRAIN)
    alone = [member(random_state=3).fit(TRAIN).predict_proba(NEW) for member in (network, cascade)]
    trees = ExtraTreesClassifier(5, random_state=3).fit(TRAIN.X.reshape(32, -1), TRAIN.y)
    alone.append(trees.predict_proba(NEW.X.reshape(16, -1)))
    votes = model.member_probabilities(NEW)
    assert list(votes) == ["network", "cascade", "ExtraTreesClassifier"]
    np.testing.assert_allclose(list(votes.values()), alone, atol=1e-7)
    np.testing.assert_allclose(model.predict_proba(NEW), np.average(alone, 0, [2, 1, 1]), atol=1e-7)
    assert model.network.random_state is None and not hasattr(model.network, "classes_")


def test_the_default_members_learn():
    with mock.patch("fusiongaf.training.recipes.Setup.epochs", return_value=20):
        model = EnsembleClassifier(random_state=0).fit(TRAIN)
    assert model.members_["network"].setup_.network == ("cnn-mha" if torch.cuda.is_available() else "cnn")
    assert model.score(NEW) >= 0.85


def test_any_classifier_may_join_on_unequal_lengths():
    ramps = [np.tile(np.linspace(0, 1, length), (2, 1)) * (1 + index % 2) for index, length in enumerate(range(12, 24))]
    images = make_pipeline(FusionTransformer(4, flatten=True), LogisticRegression())
    model = small(extra=[First(), First(), RidgeClassifier(1e-3), images]).fit(ramps, ["a", "b"] * 6)
    assert list(model.members_)[2:] == ["First", "First_2", "RidgeClassifier", "LogisticRegression"]
    np.testing.assert_allclose(model.members_["First"].seen_[0], np.tile(np.linspace(0, 1, 23), 2), atol=1e-12)
    votes = model.member_probabilities([np.tile(np.linspace(0, 2, 50), (2, 1))])
    assert votes["First"].tolist() == [[1, 0]] and votes["RidgeClassifier"][0, 1] > 0.7
    np.testing.assert_allclose(np.sum(list(votes.values()), 2), 1, atol=1e-6)


def test_a_loaded_ensemble_is_the_saved_one(tmp_path):
    saved = small(extra=(DrCIFClassifier(3),), weights=(1, 2, 3)).fit(TRAIN)
    saved.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert repr(loaded) == repr(saved)
    np.testing.assert_array_equal(loaded.predict_proba(NEW), saved.predict_proba(NEW))
    np.testing.assert_array_equal(loaded.fit(TRAIN).predict_proba(NEW), saved.predict_proba(NEW))


def test_save_names_the_member_that_it_cannot_hold(tmp_path):
    (tmp_path / "model").write_text("an older model")
    with pytest.raises(ValueError, match="member RidgeClassifier"):
        small(extra=[RidgeClassifier()]).fit(TRAIN).save(tmp_path / "model")
    assert (tmp_path / "model").read_text() == "an older model"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1]}, "must be 2 numbers"),
        ({"weights": [0, 0]}, "must be 2 numbers"),
        ({"extra": RidgeClassifier()}, "list of scikit-learn classifiers"),
        ({"extra": [LinearRegression()]}, "list of scikit-learn classifiers"),
        ({"extra": [RidgeClassifier]}, "list of scikit-learn classifiers"),
        ({"cascade": RidgeClassifier()}, "go in extra"),
        ({"network": network(recipe="mine")}, "recipe"),
    ],
    ids=str,
)
def test_bad_options_are_refused_before_any_work(options, message):
    with (
        mock.patch.object(CascadeForestClassifier, "_fit", side_effect=AssertionError),
        pytest.raises((ValueError, TypeError), match=message),
    ):
        small(**options).fit(TRAIN)


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(ensemble, "find_device", lambda name: torch.device("cuda", 0))


def test_with_a_gpu_the_members_are_fitted_at_once_to_the_same_result(request):
    expected = small().fit(TRAIN).predict_proba(NEW)
    request.getfixturevalue("as_on_a_gpu")
    meeting, fit = threading.Barrier(2, timeout=60), EnsembleClassifier._fit_member

    def together(*arguments, **options):
        meeting.wait()
        fit(*arguments, **options)

    with mock.patch.object(EnsembleClassifier, "_fit_member", together):
        np.testing.assert_array_equal(small().fit(TRAIN).predict_proba(NEW), expected)


def test_ctrl_c_stops_the_cascade_too(as_on_a_gpu):
    endless, threads = small(cascade=cascade(max_layers=10**9, patience=None)), threading.active_count()
    with mock.patch.object(FusionClassifier, "_fit", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        endless.fit(TRAIN)
    assert not hasattr(endless, "classes_") and threading.active_count() <= threads + 1  # tqdm keeps one


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_the_graph_is_captured_while_the_cascade_grows():
    model = EnsembleClassifier(FusionClassifier("cnn", epochs=30), random_state=0).fit(motions())
    assert min(member.score(motions(seed=1)) for member in model.members_.values()) > 0.9
