"""The size search, mostly on toy estimators whose best size is known."""

import gc
import json
import logging
import shutil
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar
from unittest import mock

import joblib
import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fusiongaf
from fusiongaf import FusionClassifier, FusionTransformer, SizeSearch, load_model
from fusiongaf.data import Split, motions, two_patterns
from fusiongaf.data.dataset import Recording, Windows
from fusiongaf.estimators.search.objective import Objective
from fusiongaf.estimators.search.significance import critical_gain, estimate_noise
from fusiongaf.estimators.search.space import Trial
from fusiongaf.estimators.search.store import TrialStore
from tests.estimators import released

X = np.arange(80.0).reshape(40, 2)
Y = np.arange(40) % 2
ALL_USUAL = ["fields", "dimension", "time_delay", "threshold"]


def hill(size):
    return 1 - ((size - 90) / 60) ** 2


@dataclass
class FitRecord:
    size: int
    device: str
    estimator: weakref.ref
    train: Any
    test: Any = None


class Hill(BaseEstimator):
    """Its score peaks at size 90. It records its fits, and can be told to fail."""

    fits: ClassVar[list] = []
    errors_by_size: ClassVar[dict] = {}
    errors_by_fit_number: ClassVar[dict] = {}

    def __init__(self, size=64, threshold=None, height=1, device="cpu"):
        self.size = size
        self.threshold = threshold
        self.height = height
        self.device = device

    def fit(self, X, y=None):
        self.record_ = FitRecord(self.size, self.device, weakref.ref(self), train=X)
        self.fits.append(self.record_)
        error = self.errors_by_size.get(self.size) or self.errors_by_fit_number.get(len(self.fits))
        if error:
            raise error("no room")
        return self

    def score(self, X, y=None):
        self.record_.test = X
        return self.height * hill(self.size) + (self.threshold == "point")


class AlwaysRight(ClassifierMixin, BaseEstimator):
    """Right on X and Y at any size, and most confident at `best_size`."""

    def __init__(self, size=64, best_size=None):
        self.size = size
        self.best_size = best_size

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (X[:, 0] // 2 % 2).astype(int)

    def predict_proba(self, X):
        doubt = 0.1
        if self.best_size is not None:
            doubt += abs(self.size - self.best_size) / 400
        return np.where(self.predict(X)[:, None] == self.classes_, 1 - doubt, doubt)


@pytest.fixture(autouse=True)
def _reset_hill():
    Hill.fits.clear()
    Hill.errors_by_size.clear()
    Hill.errors_by_fit_number.clear()


def make_search(estimator=None, **options):
    estimator = Hill() if estimator is None else estimator
    return SizeSearch(estimator, trials=3, random_state=0, verbose=False).set_params(**options)


def test_a_long_search_warns_after_its_first_trial():
    with (
        mock.patch("fusiongaf.estimators.search.estimator._LONG_SEARCH_SECONDS", -1),
        pytest.warns(UserWarning, match="the other 1 trials add up to"),
    ):
        make_search(trials=2).fit(X, Y)


# Finding the best size


def test_it_finds_the_peak_and_has_no_side_effects(capfd):
    rng_state = torch.get_rng_state()
    search = make_search(trials=8).fit(X, Y)

    assert abs(search.best_size_ - 90) <= 3
    assert search.best_estimator_.size == search.best_size_
    assert search.trials_["size"][0] == 64
    assert search.trials_["size"].n_unique() == 8
    assert search.exceeds_noise_
    assert "exceeds the noise" in search.summary_
    assert [len(fit.train) for fit in Hill.fits] == [32] * 8 + [40]
    curve = search.expected_scores()[30:70]
    np.testing.assert_allclose(curve["mean"], hill(curve["size"]), atol=0.05)

    gc.collect()
    assert all(fit.estimator() is None for fit in Hill.fits[:-1])
    assert torch.equal(torch.get_rng_state(), rng_state)
    assert not logging.root.manager.disable
    assert capfd.readouterr() == ("", "")


def test_a_narrow_range_agrees_with_grid_search():
    split = two_patterns(48, 32)
    pipeline = make_pipeline(FusionTransformer(flatten=True), RidgeClassifier())
    search = make_search(pipeline, bounds=(4, 8), trials=None, cv=3, scoring="f1_macro").fit(split)
    sizes = {"fusiontransformer__size": range(4, 9)}
    grid = GridSearchCV(pipeline, sizes, cv=3, scoring="f1_macro").fit(split.X, split.y)

    by_size = np.argsort(search.trials_["size"])
    for name in ("mean_test_score", "std_test_score", "split2_test_score"):
        np.testing.assert_allclose(search.cv_results_[name][by_size], grid.cv_results_[name])
    assert search.best_params_ == grid.best_params_
    assert search.score(split) == grid.score(split.X, split.y)
    np.testing.assert_array_equal(search.decision_function(split), grid.decision_function(split.X))
    assert is_classifier(search)
    assert not hasattr(search, "predict_proba")
    assert not hasattr(clone(search), "trials_")


@pytest.mark.parametrize(("best_size", "expected"), [(63, 63), (None, 62)])
def test_ties_go_to_the_lower_loss_and_then_to_the_smaller_size(best_size, expected):
    search = make_search(AlwaysRight(best_size=best_size), bounds=(62, 65), trials=4).fit(X, Y)
    assert set(search.trials_["score"]) == {1}
    assert search.best_size_ == expected
    assert "does not exceed" in search.summary_
    assert len(search.expected_scores()) == 4


def test_bounds_may_hold_one_size():
    only_point = make_search(AlwaysRight(), bounds=(9, 9)).fit(X, Y)
    assert only_point.expected_scores().select("size", "mean").rows() == [(9, 1)]
    only_threshold = make_search(bounds=(9, 9), also=["threshold"]).fit(X, Y)
    assert only_threshold.expected_scores()["size"].to_list() == [9]


def test_the_default_metric_and_number_of_trials_follow_the_data(monkeypatch):
    budgets = []

    def run_first_trial(objective, *, start, n_trials, **_):
        budgets.append(n_trials)
        return [objective(start)]

    monkeypatch.setattr("fusiongaf.estimators.search.estimator.run_trials", run_first_trial)
    imbalanced = np.arange(40) % 8 == 1
    assert make_search(AlwaysRight(), trials=None).fit(X, Y).metric_ == "accuracy"
    assert make_search(AlwaysRight(), trials=None).fit(X, imbalanced).metric_ == "macro-F1"
    make_search(trials=None).fit(np.zeros((10, 3, 8)))
    assert budgets == [30, 30, 10]


@pytest.mark.parametrize("cv", [None, 3])
def test_no_group_is_on_both_sides(cv):
    make_search(trials=1, cv=cv, refit=False).fit(X, Y, groups=X[:, 0] // 8)
    assert len(Hill.fits) == (cv or 1)
    for fit in Hill.fits:
        assert set(fit.train[:, 0] // 8).isdisjoint(fit.test[:, 0] // 8)


@pytest.mark.parametrize("cv", [None, 3])
def test_no_time_step_is_on_both_sides(cv):
    recording = Recording(np.arange(400.0)[:, None], breaks=np.array([], int))
    offsets = np.arange(0, 391, 2)
    split = Split(Windows(recording, offsets, length=10, step=2), y=offsets // 50 % 2)
    make_search(trials=1, cv=cv, refit=False).fit(split)
    assert len(Hill.fits) == (cv or 1)
    for fit in Hill.fits:
        assert not np.isin(fit.train, fit.test).any()


def test_it_searches_other_parameters_too():
    search = make_search(trials=7, also=["threshold"]).fit(X, Y)
    assert search.best_params_["threshold"] == "point"
    assert set(search.trials_["threshold"]) <= {"None", "point", "distance"}


def test_noise_alone_is_seldom_called_a_gain():
    rng = np.random.default_rng(0)
    noises = []
    false_alarms = []
    for _ in range(300):
        scores = rng.normal(0.9, 0.02, 20)
        sizes = rng.permutation(97)[:20]
        trials = [
            Trial({"size": size}, [score], loss=None, seconds=0)
            for size, score in zip(sizes, scores, strict=True)
        ]
        noise = estimate_noise(trials, n_scored=None)
        noises.append(noise)
        false_alarms.append(scores.max() - scores[0] > critical_gain(noise, 20))
    assert np.mean(false_alarms) <= 0.05
    assert np.mean(noises) == pytest.approx(0.02, rel=0.05)


def test_a_search_around_the_fusion_classifier(tmp_path):
    split = motions(40, 32)
    classifier = FusionClassifier("cnn", 8, epochs=8, device="cpu")
    search = make_search(classifier, bounds=(6, 10), also=ALL_USUAL, store=tmp_path / "trials.json")
    search.fit(split)

    assert search.trials_.select("size", *ALL_USUAL).row(0) == (8, "gasf+gadf+rp", 3, 2, "None")
    assert search.score(motions(40, 32, seed=1)) > 0.9
    search.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(split), search.predict_proba(split))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "trials.json"]


# Failures


def test_failures_are_recorded_and_the_search_goes_on():
    Hill.errors_by_size.update(dict.fromkeys(range(100, 129), torch.OutOfMemoryError))
    Hill.errors_by_size[64] = FloatingPointError
    search = make_search(trials=7).fit(X, Y)
    assert search.trials_["error"][0] == "FloatingPointError: no room"
    assert search.trials_["score"][0] is None
    assert search.trials_["size"].n_unique() == 7
    assert search.best_size_ < 100
    assert "64, failed" in search.summary_


def test_if_all_trials_fail_the_first_cause_is_given(tmp_path):
    Hill.errors_by_size.update(dict.fromkeys(range(129), RuntimeError))
    Hill.errors_by_size[64] = MemoryError
    with pytest.raises(ValueError, match=r"all 6 trials failed.*MemoryError: no room"):
        make_search(trials=6, store=tmp_path / "trials.json").fit(X, Y)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": RidgeClassifier()}, "named size"),
        ({"estimator": FusionClassifier("inception-time")}, "no size"),
        ({"bounds": (64, 32)}, "bounds"),
        ({"bounds": (8.5, 32)}, "bounds"),
        ({"bounds": 32}, "bounds"),
        ({"trials": 0}, "trials"),
        ({"also": ["colour"]}, "colour"),
        ({"also": ["height"]}, "two or more values"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        make_search(**options).fit(X, Y)


# Stores


@pytest.mark.parametrize("interrupted_fit", [3, 6])
def test_a_store_resumes_and_repeats_nothing(tmp_path, interrupted_fit):
    search = make_search(trials=6, store=tmp_path / "trials.json", random_state=None)
    Hill.errors_by_fit_number[interrupted_fit] = KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, Y)
    finished_sizes = [fit.size for fit in Hill.fits[:-1]]

    search.set_params(refit=False).fit(X, Y)

    sizes = search.trials_["size"].to_list()
    assert sizes[: interrupted_fit - 1] == finished_sizes
    assert len(set(sizes)) == 6
    assert len(Hill.fits) == 7
    np.testing.assert_array_equal(Hill.fits[0].train, Hill.fits[-1].train)


@pytest.mark.parametrize(
    ("options", "series", "cause"),
    [
        ({}, X + 1, "data"),
        ({"estimator": Hill(height=2)}, X, "estimator"),
        ({"bounds": (32, 64)}, X, "bounds"),
        ({"cv": 0.5}, X, "cv"),
        ({"random_state": 1}, X, "random_state"),
        ({"scoring": lambda estimator, X, y: 0}, X, "scoring"),
    ],
)
def test_a_store_of_another_search_is_refused(tmp_path, options, series, cause):
    path = tmp_path / "trials.json"
    make_search(store=path, trials=1).fit(X, Y)
    contents = path.read_text()
    with pytest.raises(ValueError, match=f"different {cause}"):
        make_search(store=path, **options).fit(series, Y)
    assert path.read_text() == contents


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ('{"fusiongaf_search_format": 2, "se', "damaged"),
        ("[]", "damaged"),
        ('{"fusiongaf_search_format": 3}', "newer"),
    ],
)
def test_an_unreadable_store_is_refused(tmp_path, contents, message):
    path = tmp_path / "trials.json"
    path.write_text(contents)
    with pytest.raises(ValueError, match=message):
        make_search(store=path).fit(X, Y)


def test_a_store_resumes_after_the_class_gains_an_option(tmp_path, monkeypatch):
    path = tmp_path / "trials.json"
    make_search(store=path, trials=1, refit=False).fit(X, Y)
    old_init = Hill.__init__

    def new_init(self, size=64, threshold=None, height=1, device="cpu", width=60):
        old_init(self, size, threshold, height, device)
        self.width = width

    monkeypatch.setattr(Hill, "__init__", new_init)
    make_search(store=path, trials=2, refit=False).fit(X, Y)
    assert len(Hill.fits) == 2
    with pytest.raises(ValueError, match="different estimator"):
        make_search(Hill(width=30), store=path).fit(X, Y)


def test_a_failed_trial_of_format_1_is_still_read():
    """Never regenerate this file."""
    failed, scored, *_ = TrialStore(Path(__file__).with_name("format_1.json"), seed=0).trials
    assert failed.point == {"size": 64}
    assert failed.error
    assert scored.score == pytest.approx(hill(scored.point["size"]))


class Holder(BaseEstimator):
    """Puts other estimators into a search's digest. A stored file depends on its name."""

    def __init__(self, size=8, parts=()):
        self.size = size
        self.parts = parts

    def fit(self, X, y):
        return self

    def score(self, X, y):
        return self.size


def stored_search(name):
    """The search that wrote a stored file, with one more trial to run."""
    search = SizeSearch(FusionClassifier(), bounds=(4, 12), trials=3, refit=False, verbose=False)
    if name.endswith("options"):
        classifier = FusionClassifier(
            "cnn", 6, epochs=2, fields=("gadf", "rp"), threshold="point", class_weight={0: 2}
        )
        search.set_params(
            estimator=classifier, random_state=0, also=ALL_USUAL, cv=2, scoring="f1_macro"
        )
    if name.endswith("nested"):
        parts = [
            FusionClassifier(),
            FusionTransformer(),
            fusiongaf.EnsembleClassifier(),
            fusiongaf.CascadeForestClassifier(),
            fusiongaf.ShapeletForestClassifier(),
            fusiongaf.DrCIFClassifier(),
            fusiongaf.ProximityForestClassifier(),
        ]
        search.set_params(estimator=Holder(parts=parts))
    return search


@pytest.mark.parametrize(
    "file",
    [
        released.FOLDER / "search_default.json",
        released.FOLDER / "search_options.json",
        released.FOLDER / "search_nested.json",
        Path(__file__).with_name("format_2_options.json"),
    ],
    ids=lambda file: file.stem,
)
def test_a_stored_search_resumes_with_no_trial_repeated(file, tmp_path, monkeypatch):
    """Never regenerate these files."""
    path = Path(shutil.copy(file, tmp_path))
    stored_trials = json.loads(path.read_text())["trials"]
    run_points = []

    def record_trial(objective, point, device=None):
        run_points.append(point)
        return Trial(point, [0.5] * len(objective.folds), loss=None, seconds=0)

    monkeypatch.setattr(Objective, "__call__", record_trial)
    search = stored_search(file.stem).set_params(store=path)
    search.fit(released.SERIES, released.LABELS)
    search.fit(released.SERIES, released.LABELS)  # This reads the file that the first call wrote.

    assert len(run_points) == 1
    assert run_points[0] not in [trial["point"] for trial in stored_trials]
    assert json.loads(path.read_text())["trials"][:2] == stored_trials
    assert len(search.trials_) == 3


@pytest.mark.parametrize("change", [{"epochs": 5}, {"n_bins": 4}], ids=str)
def test_a_released_store_refuses_a_change_to_an_old_or_a_new_option(change, tmp_path):
    path = shutil.copy(released.FOLDER / "search_default.json", tmp_path)
    search = stored_search("default").set_params(store=path, estimator=FusionClassifier(**change))
    with pytest.raises(ValueError, match="different estimator"):
        search.fit(released.SERIES, released.LABELS)


# Several GPUs or machines


@pytest.fixture
def two_gpus(monkeypatch):
    """Only the code that assigns GPUs sees them, since Ax would try to use them."""
    fake_torch = mock.Mock(**{"cuda.device_count.return_value": 2})
    monkeypatch.setattr("fusiongaf.estimators.search.runner.torch", fake_torch)


def local_cluster(folder, *, processes):
    """Two Dask workers that listen only on this machine."""
    distributed = pytest.importorskip("distributed")
    return distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=processes,
        local_directory=folder,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )


@pytest.mark.parametrize(
    ("device", "expected"), [("auto", ["cuda:0", "cuda:1"]), ("cuda:1", ["cuda:1", "cuda:1"])]
)
def test_on_one_machine_each_trial_gets_a_gpu_unless_one_is_named(two_gpus, device, expected):
    with joblib.parallel_config("threading", n_jobs=2):
        make_search(Hill(device=device), trials=2, refit=False).fit(X, Y)
    assert sorted(fit.device for fit in Hill.fits) == expected


def test_on_a_cluster_each_worker_keeps_its_own_gpu(two_gpus, tmp_path):
    """A dask-cuda worker sees every GPU, with its own first, so cuda:1 is another worker's."""
    with (
        local_cluster(tmp_path, processes=False) as cluster,
        cluster.get_client(),
        joblib.parallel_config("dask"),
    ):
        make_search(Hill(device="auto"), trials=2, refit=False).fit(X, Y)
    assert [fit.device for fit in Hill.fits] == ["auto", "auto"]


def test_a_dask_cluster_gives_the_same_results(tmp_path):
    split = motions(24, 32)
    classifier = FusionClassifier("cnn", epochs=2, device="cpu", random_state=0)
    search = make_search(classifier, bounds=(4, 9), trials=6)
    with (
        local_cluster(tmp_path, processes=True) as cluster,
        cluster.get_client() as client,
        joblib.parallel_config("dask"),
    ):
        remote = search.fit(split).trials_.sort("size")
        tasks_by_worker = client.run(lambda dask_worker: dask_worker.state.executed_count)
    local = search.fit(split).trials_.sort("size")
    assert all(tasks_by_worker.values())
    np.testing.assert_allclose(remote["loss"], local["loss"], rtol=1e-3)
