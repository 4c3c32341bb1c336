import gc
import json
import logging
import weakref
from pathlib import Path
from typing import ClassVar

import joblib
import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fusiongaf import FusionClassifier, FusionTransformer, SizeSearch, load_model
from fusiongaf.data import motions, two_patterns
from fusiongaf.data.options import Options
from fusiongaf.data.windowing import Coded, cut
from fusiongaf.estimators.search.space import Trial
from fusiongaf.estimators.search.store import Store
from fusiongaf.estimators.search.verdict import gain_by_chance, noise_of

X, Y = np.arange(80.0).reshape(40, 2), np.arange(40) % 2


class Hill(BaseEstimator):
    """Its score peaks at size 90. It records its fits, and raises `faults[size]` or, at the nth, `faults[-n]`."""

    fits: ClassVar[list] = []
    faults: ClassVar[dict] = {}

    def __init__(self, size=64, threshold=None, height=1):
        self.size, self.threshold, self.height = size, threshold, height

    def fit(self, X, y=None):
        self.fits.append((self.size, X, weakref.ref(self)))
        if fault := self.faults.get(self.size) or self.faults.get(-len(self.fits)):
            raise fault("no room")
        return self

    def score(self, X, y=None):
        self.fits[-1] += (X,)
        return self.height * (1 - ((self.size - 90) / 60) ** 2) + (self.threshold == "point")


class Sure(ClassifierMixin, BaseEstimator):
    """Always right, and surest at the size `surest`."""

    def __init__(self, size=64, surest=None):
        self.size, self.surest = size, surest

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (X[:, 0] // 2 % 2).astype(int)

    def predict_proba(self, X):
        doubt = 0.1 if self.surest is None else 0.1 + abs(self.size - self.surest) / 400
        return np.where(self.predict(X)[:, None] == self.classes_, 1 - doubt, doubt)


@pytest.fixture(autouse=True)
def _forget():
    Hill.fits.clear()
    Hill.faults.clear()


def search(estimator=None, **options):
    return SizeSearch(estimator or Hill(), **{"trials": 3, "random_state": 0, "verbose": False} | options)


def test_it_climbs_the_hill_and_leaves_no_trace(capfd):
    stream = torch.get_rng_state()
    found = search(trials=8).fit(X, Y)
    assert abs(found.best_size_ - 90) <= 3 and found.best_estimator_.size == found.best_size_
    assert found.trials_["size"][0] == 64 and found.trials_["size"].n_unique() == 8
    assert found.exceeds_noise_ and "exceeds the noise" in found.summary_
    assert [len(fit[1]) for fit in Hill.fits] == [32] * 8 + [40]
    gc.collect()
    assert not any(fit[2]() for fit in Hill.fits[:-1])
    curve = found.expected_scores()[30:70]
    np.testing.assert_allclose(curve["mean"], 1 - ((curve["size"] - 90) / 60) ** 2, atol=0.05)
    assert torch.equal(torch.get_rng_state(), stream) and not logging.root.manager.disable
    assert capfd.readouterr() == ("", "")


def test_a_narrow_range_agrees_with_grid_search():
    flatten = FunctionTransformer(lambda images: images.reshape(len(images), -1))
    pipeline, split = make_pipeline(FusionTransformer(), flatten, RidgeClassifier()), two_patterns(48, 32)
    ours = search(pipeline, bounds=(4, 8), trials=None, cv=3, scoring="f1_macro").fit(split)
    grid = GridSearchCV(pipeline, {"fusiontransformer__size": range(4, 9)}, cv=3, scoring="f1_macro").fit(
        split.X, split.y
    )
    order = np.argsort(ours.trials_["size"])
    for name in ("mean_test_score", "std_test_score", "split2_test_score"):
        np.testing.assert_allclose(ours.cv_results_[name][order], grid.cv_results_[name])
    assert (ours.best_params_, ours.score(split)) == (grid.best_params_, grid.score(split.X, split.y))
    assert is_classifier(ours) and not hasattr(ours, "predict_proba") and not hasattr(clone(ours), "trials_")
    np.testing.assert_array_equal(ours.decision_function(split), grid.decision_function(split.X))


@pytest.mark.parametrize(("surest", "best"), [(63, 63), (None, 62)])
def test_ties_go_to_the_lower_loss_and_then_to_the_smaller_size(surest, best):
    found = search(Sure(surest=surest), bounds=(62, 65), trials=4).fit(X, Y)
    assert set(found.trials_["score"]) == {1} and found.best_size_ == best
    assert "does not exceed" in found.summary_
    assert len(found.expected_scores()) == 4


def test_one_size_alone():
    assert search(Sure(), bounds=(9, 9)).fit(X, Y).expected_scores().row(0)[:2] == (9, 1)
    assert search(bounds=(9, 9), also=["threshold"]).fit(X, Y).expected_scores()["size"].to_list() == [9]


def test_the_defaults_follow_the_data(monkeypatch):
    budgets = []
    monkeypatch.setattr(
        SizeSearch,
        "_run",
        lambda self, examine, start, seed, done, budget: budgets.append(budget) or [examine(start, None)],
    )
    assert search(Sure(), trials=None).fit(X, Y).metric_ == "accuracy"
    assert search(Sure(), trials=None).fit(X, np.arange(40) % 8 == 1).metric_ == "macro-F1"
    search(trials=None).fit(np.zeros((10, 3, 8)))
    assert budgets == [30, 30, 10]


@pytest.mark.parametrize("cv", [None, 3])
def test_no_group_or_step_is_on_both_sides(cv):
    search(trials=1, cv=cv, refit=False).fit(X, Y, groups=X[:, 0] // 8)
    assert all(not set(train[:, 0] // 8) & set(test[:, 0] // 8) for _, train, _, test in Hill.fits)
    Hill.fits.clear()
    search(trials=1, cv=cv, refit=False).fit(
        cut(np.arange(400.0)[:, None], Options(window=10, step=2), Coded.of(np.arange(400) // 50 % 2))
    )
    assert len(Hill.fits) == (cv or 1)
    assert all(not np.isin(train, test).any() for _, train, _, test in Hill.fits)


def test_it_ranges_over_other_parameters():
    found = search(trials=7, also=["threshold"]).fit(X, Y)
    assert found.best_params_["threshold"] == "point"
    assert set(found.trials_["threshold"]) <= {"None", "point", "distance"}


@pytest.mark.parametrize("stop", [3, 6])
def test_a_store_resumes_and_repeats_nothing(tmp_path, stop):
    resumable, Hill.faults[-stop] = (
        search(trials=6, store=tmp_path / "trials.json", random_state=None),
        KeyboardInterrupt,
    )
    with pytest.raises(KeyboardInterrupt):
        resumable.fit(X, Y)
    finished = [fit[0] for fit in Hill.fits[:-1]]
    sizes = resumable.set_params(refit=False).fit(X, Y).trials_["size"].to_list()
    assert sizes[: stop - 1] == finished and len(set(sizes)) == 6 and len(Hill.fits) == 7
    np.testing.assert_array_equal(Hill.fits[0][1], Hill.fits[-1][1])


def test_a_store_of_something_else_is_refused(tmp_path):
    path = tmp_path / "trials.json"
    search(store=path, trials=1).fit(X, Y)
    before = path.read_text()
    for other, data, cause in (
        (search(store=path), X + 1, "data"),
        (search(Hill(height=2), store=path), X, "estimator"),
        (search(store=path, bounds=(32, 64)), X, "bounds"),
        (search(store=path, cv=0.5), X, "cv"),
        (search(store=path, random_state=1), X, "random_state"),
        (search(store=path, scoring=lambda *given: 0), X, "scoring"),
    ):
        with pytest.raises(ValueError, match=f"different {cause}"):
            other.fit(data, Y)
    assert path.read_text() == before
    for text, message in (
        (before[:40], "damaged"),
        ("[]", "damaged"),
        (json.dumps({"fusiongaf_search_format": 2}), "newer"),
    ):
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            search(store=path).fit(X, Y)


def test_a_store_of_format_1_is_still_read():
    """Never regenerate this file."""
    trials = Store(Path(__file__).with_name("format_1.json"), 0).trials
    assert [(trial.point["size"], bool(trial.error)) for trial in trials[:1]] == [(64, True)]
    assert trials[1].score == pytest.approx(1 - ((trials[1].point["size"] - 90) / 60) ** 2)


def test_failures_are_recorded_and_the_search_goes_on():
    Hill.faults.update(dict.fromkeys(range(100, 129), torch.OutOfMemoryError) | {64: FloatingPointError})
    found = search(trials=7).fit(X, Y)
    assert found.trials_["error"][0] == "FloatingPointError: no room" and found.trials_["score"][0] is None
    assert found.trials_["size"].n_unique() == 7 and found.best_size_ < 100
    assert "64, failed" in found.summary_


def test_if_all_fail_the_first_cause_is_given(tmp_path):
    Hill.faults.update(dict.fromkeys(range(129), RuntimeError) | {64: MemoryError})
    with pytest.raises(ValueError, match=r"all 6 trials failed.*MemoryError: no room"):
        search(trials=6, store=tmp_path / "trials.json").fit(X, Y)
    assert not any(tmp_path.iterdir())


def test_noise_alone_is_seldom_called_a_gain():
    random, called, noises = np.random.default_rng(0), [], []
    for _ in range(300):
        scores = random.normal(0.9, 0.02, 20)
        trials = [
            Trial({"size": size}, [score], None, 0) for size, score in zip(random.permutation(97), scores, strict=False)
        ]
        noises.append(noise_of(trials, None))
        called.append(scores.max() - scores[0] > gain_by_chance(noises[-1], 20))
    assert np.mean(called) <= 0.05
    assert np.mean(noises) == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": RidgeClassifier()}, "named size"),
        ({"estimator": FusionClassifier("inception-time")}, "no size"),
        ({"bounds": (64, 32)}, "bounds"),
        ({"trials": 0}, "trials"),
        ({"also": ["colour"]}, "colour"),
        ({"also": ["height"]}, "two or more values"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        search(**options).fit(X, Y)


def test_around_the_fusion_classifier(tmp_path):
    split, also = motions(40, 32), ["fields", "dimension", "time_delay", "threshold"]
    found = search(FusionClassifier("cnn", 8, epochs=8), bounds=(6, 10), also=also, store=tmp_path / "trials.json").fit(
        split
    )
    assert found.trials_.row(0)[1:6] == (8, "gasf+gadf+rp", 3, 2, "None")
    assert found.score(motions(40, 32, seed=1)) > 0.9
    found.save(tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict_proba(split), found.predict_proba(split))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "trials.json"]


def test_on_a_local_dask_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    loopback["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    classifier, split = FusionClassifier("cnn", epochs=2, random_state=0), motions(24, 32)
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **loopback) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        remote = search(classifier, bounds=(4, 9), trials=6).fit(split)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    local = search(classifier, bounds=(4, 9), trials=6).fit(split)
    np.testing.assert_allclose(remote.trials_.sort("size")["loss"], local.trials_.sort("size")["loss"], rtol=1e-3)
