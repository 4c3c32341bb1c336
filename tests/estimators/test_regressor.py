"""`FusionRidgeRegressor`: what it takes, what it computes, and what it saves."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from fusiongaf import (
    FusionAnomalyDetector,
    FusionFeatures,
    FusionRidgeRegressor,
    SizeSearch,
    Split,
    UnfamiliarDataWarning,
    load,
    load_model,
)
from fusiongaf.estimators.ridge import head


def small(**options):
    model = FusionRidgeRegressor(16, backbone="test_resnet", pretrained=False, random_state=0)
    return model.set_params(**{"device": "cpu"} | options)


def tones(count, seed):
    """Noisy tones on a slope, and the numbers that made each."""
    random = np.random.default_rng(seed)
    names = ("level", "slope", "amplitude", "frequency", "phase")
    causes = dict(zip(names, random.uniform(1, 2, (5, count, 1)), strict=True))
    times = np.linspace(-1, 1, 48)
    waves = np.sin(20 * causes["frequency"] * times + 2 * np.pi * causes["phase"])
    X = 3 * causes["level"] + 3 * causes["slope"] * times + causes["amplitude"] * waves
    X += random.normal(0, 0.1, X.shape)
    return X, {name: values[:, 0] for name, values in causes.items()} | {"last": X[:, -1]}


X, CAUSES = tones(150, seed=0)
NEW, NEW_CAUSES = tones(60, seed=1)


@parametrize_with_checks([small(size=4, blocks=("image", "trends"))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_options_are_those_of_the_features_with_one_more_block():
    defaults = FusionFeatures().get_params()
    defaults["blocks"] += ("trends",)
    assert FusionRidgeRegressor().get_params() == defaults
    assert clone(FusionRidgeRegressor(64, blocks="levels")).get_params()["size"] == 64


@pytest.mark.parametrize("cause", ["level", "slope", "amplitude", "frequency", "last"])
def test_the_default_blocks_learn_each_kind_of_target(cause):
    model = small().fit(X, CAUSES[cause])
    assert model.score(NEW, NEW_CAUSES[cause]) > 0.9
    error = np.sqrt(np.mean((model.predict(NEW) - NEW_CAUSES[cause]) ** 2))
    assert model.validation_rmse_ == pytest.approx(error, rel=0.5)


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e-30), (-5, 1e30), (0, -3)])
def test_the_targets_unit_and_offset_change_nothing(offset, unit):
    model = small(blocks="trends")
    plain = model.fit(X, CAUSES["slope"]).predict(NEW)
    moved = model.fit(X, offset + unit * CAUSES["slope"]).predict(NEW)
    np.testing.assert_allclose((moved - offset) / unit, plain, atol=1e-4)


def test_the_prediction_is_the_documented_formula():
    model = small(blocks=("spectra", "trends")).fit(X, CAUSES["level"].clip(1.3, 1.7))
    features = model.extractor_(torch.tensor(NEW[:, None])).numpy()
    expected = (features @ model.coef_ + model.intercept_).clip(1.3, 1.7)
    np.testing.assert_allclose(model.predict(NEW), expected, atol=1e-4)
    assert model.target_range_ == pytest.approx([1.3, 1.7])


@pytest.mark.parametrize("length", [1, 2, 9, 50_000])
def test_very_few_series_of_any_length(length):
    series = np.random.default_rng(0).normal(size=(2, length)) + np.array([[0], [5]])
    model = small(blocks=("levels", "trends"))
    low, high = model.fit(series, [1, 2]).predict(series)
    assert 1 <= low < high <= 2
    assert model.fit(series[:1], [7]).predict(series[:1]) == 7
    assert model.validation_rmse_ is None


def test_unequal_lengths_gaps_and_a_dead_sensor():
    series = [x[: 40 + row % 9].copy() for row, x in enumerate(X)]
    series[0][3:6] = np.nan
    series[1][3:30] = np.nan
    with pytest.warns(UserWarning, match="interpolated 3|1 of 150 training series"):
        model = small(blocks=("levels", "trends")).fit(series, CAUSES["level"])
    assert model.score(NEW, NEW_CAUSES["level"]) > 0.9
    with pytest.warns(UnfamiliarDataWarning):
        model.predict(NEW + 1000)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b", "c"], "must be numbers"),
        ([1, np.inf, 2], "series 1 is NaN or infinite"),
        ([1, 2, None], "series 2 is NaN or infinite"),
        (np.arange(3).astype("timedelta64[s]"), "real numbers"),
        (np.ones((3, 2)), "1d array"),
        (None, "target="),
    ],
)
def test_bad_targets_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        small().fit(X[:3], y)


def test_a_logs_numbers_must_be_read_as_a_target_and_new_frames_need_none():
    life = np.arange(300.0)[::-1]
    log = pl.DataFrame({"wear": np.random.default_rng(0).normal(-life, 3), "rul": life})
    model = small(blocks="trends")
    with pytest.raises(ValueError, match="target='rul' in place of label"):
        model.fit(load(log, window=10, label="rul").train)
    model.fit(load(log, window=10, target="rul").train)
    np.testing.assert_allclose(model.predict(log.drop("rul")), life[9::10], atol=6)
    assert model.score(log) > 0.99


def test_groups_and_overlaps_do_not_flatter_the_validation():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(20), 6)
    y = random.normal(size=20)[groups]
    lines = random.normal(size=(20, 8))[groups] + random.normal(0, 0.01, (120, 8))
    model = small(blocks="trends")
    assert model.fit(lines, y).validation_rmse_ < 0.2 * y.std()
    assert model.fit(Split(lines[:, None], y, groups)).validation_rmse_ > 0.7 * y.std()
    windows = np.lib.stride_tricks.sliding_window_view(random.normal(size=151).cumsum(), 32)
    assert model.fit(windows, y).validation_ == "stretches of time"


def test_a_large_set_is_streamed(monkeypatch):
    monkeypatch.setattr(head, "SAMPLE_SIZE", 40)
    monkeypatch.setattr(head, "MAX_EXACT", 60)
    model = small(blocks="trends").fit(X, CAUSES["level"])
    assert model.score(NEW, NEW_CAUSES["level"]) > 0.9


def test_the_file_gives_the_same_predictions(tmp_path):
    model = small(blocks=("image", "spectra", "trends")).fit(X[:40], CAUSES["amplitude"][:40])
    model.save(tmp_path / "model")
    for copy in (load_model(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(NEW), model.predict(NEW))
        assert copy.target_mean_ == pytest.approx(CAUSES["amplitude"][:40].mean())


def test_a_stored_model_still_predicts(tmp_path):
    """The file is never written again, so a change to how the trends are computed shows here."""
    stored = Path(__file__).with_name("regressor.safetensors.gz")
    (tmp_path / "model").write_bytes(gzip.decompress(stored.read_bytes()))
    model = load_model(tmp_path / "model")
    np.testing.assert_allclose(model.predict(NEW[:3]), [1.2245, 1.092, 1.662], atol=2e-3)


def test_the_size_is_searched_by_r2_and_a_detectors_is_not():
    search = SizeSearch(small(blocks="image"), (8, 16), trials=1, random_state=0, verbose=False)
    search.fit(X, CAUSES["frequency"])
    assert search.metric_ == "R²"
    y = NEW_CAUSES["frequency"]
    assert search.score(NEW, y) == search.best_estimator_.score(NEW, y)
    with pytest.raises(ValueError, match="rank no size"):
        SizeSearch(FusionAnomalyDetector()).fit(X)


@pytest.mark.gpu
def test_a_gpu_fit_answers_as_on_the_cpu(tmp_path):
    model = small(device="cuda").fit(X, CAUSES["slope"])
    assert model.score(NEW, NEW_CAUSES["slope"]) > 0.9
    model.save(tmp_path / "model")
    on_cpu = load_model(tmp_path / "model").set_params(device="cpu")
    np.testing.assert_allclose(model.predict(NEW), on_cpu.predict(NEW), atol=0.02)
