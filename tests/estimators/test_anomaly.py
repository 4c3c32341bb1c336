import inspect
import warnings
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.utils.estimator_checks import parametrize_with_checks

from fusiongaf import FusionAnomalyDetector, FusionFeatures, Split, load, load_model
from fusiongaf.estimators.anomaly import detector
from fusiongaf.estimators.anomaly.calibration import conformal_threshold, related_series
from fusiongaf.estimators.anomaly.neighbours import References

pytestmark = pytest.mark.filterwarnings("ignore:interpolated")


def small(**options):
    model = FusionAnomalyDetector(8, backbone="test_resnet", pretrained=False, random_state=0)
    return model.set_params(**{"device": "cpu"} | options)


def quick(**options):
    return small(**{"blocks": ("levels", "spectra")} | options)


def waves(count, channels=6, length=48, seed=0):
    random = np.random.default_rng(seed)
    phases = np.linspace(0, 12, length) + random.uniform(0, 2 * np.pi, (count, channels, 1))
    return np.sin(phases) + random.normal(0, 0.1, phases.shape)


def drifting_log(rows, seed):
    """Neighbouring rows are much alike, as in a real log."""
    noise = np.random.default_rng(seed).normal(size=rows + 7)
    return pl.DataFrame({"flow": np.convolve(noise, np.ones(8), "valid")})


TRAIN = waves(40)
NEW = waves(12, seed=1)


@pytest.fixture(scope="module")
def fitted():
    return small().fit(Split(TRAIN, channels=list("abcdef")))


@parametrize_with_checks([quick()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_has_the_options_of_the_features():
    ours = dict(inspect.signature(FusionAnomalyDetector).parameters)
    assert ours.pop("contamination").default == 0.05
    assert ours == dict(inspect.signature(FusionFeatures).parameters)


def after(start, value):
    return lambda x: np.where(np.arange(x.shape[1]) >= start, value, x)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda x: x + 1, "level"),
        (lambda x: x * 3, "amplitude"),
        (lambda x: x / 3, "amplitude"),
        (after(0, 0), "stuck"),
        (after(20, 0.5), "stuck"),
        (after(0, np.nan), "long gap"),
        (after(30, np.nan), "long gap"),
        (after(47, 1e30), "far beyond"),
        (lambda x: x * 1e300, "far beyond"),
        (lambda x: np.sort(x), ""),
    ],
)
def test_a_fault_in_one_channel_is_found_and_named(fitted, fault, words):
    X = NEW.copy()
    X[:, 4] = fault(X[:, 4])
    diagnosis = fitted.diagnose(X)
    assert np.isfinite(diagnosis.channel_scores).all()
    assert diagnosis.is_anomaly.all()
    assert set(diagnosis.odd_channels) == {"e"}
    assert all(reason.startswith("e: ") and words in reason for reason in diagnosis.reasons)


def test_a_coarse_sensor_that_sticks():
    coarse = (1.5 * waves(70, channels=2, length=96)).round()
    model = quick().fit(coarse[:60])
    X = coarse[60:]
    X[:, 1, 48:] = X[:, 1, 48:49]
    assert all("channel_1: stuck" in reason for reason in model.diagnose(X).reasons)


def test_series_with_no_readings_or_that_stop_early_are_anomalies(fitted):
    X = NEW[:4].astype(np.float32)
    expected = fitted.score_samples(X)
    X[0] = np.nan
    X[1, :, 20:] = np.nan
    X[2, 0, 7] = np.nan
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        diagnosis = fitted.diagnose(X)
    assert [str(warning.message) for warning in caught] == ["interpolated 1 missing values."]
    assert ["long gap" in reason for reason in diagnosis.reasons] == [True, True, False, False]
    assert np.isfinite(diagnosis.scores).all()
    assert diagnosis.scores[3] == pytest.approx(expected[3], abs=1e-3)
    assert fitted.predict(X[:1]).tolist() == [-1]


def test_channels_that_are_odd_only_together():
    def pumps(count, seed):
        X = waves(count, channels=2, seed=seed)
        X[::2] *= 4
        return X

    model = quick().fit(pumps(200, seed=0))
    healthy = pumps(40, seed=1)
    diagnosis = model.diagnose(np.stack([healthy[::2, 0], healthy[1::2, 1]], axis=1))
    assert diagnosis.is_anomaly.all()
    assert np.mean(["together" in reason for reason in diagnosis.reasons]) > 0.7


def test_a_channel_that_never_moved_hides_no_fault_and_may_not_move():
    def with_constant(X):
        return np.concatenate([X[:, :2], np.full_like(X[:, :1], 7)], axis=1)

    model = small().fit(with_constant(TRAIN))
    X = with_constant(NEW)
    assert len(np.unique(model.score_samples(X))) > 9
    X[:6, 2] += 1
    X[6:, 0] *= 2
    diagnosis = model.diagnose(X)
    assert diagnosis.is_anomaly.all()
    assert diagnosis.channel_scores.argmin(axis=1).tolist() == [2] * 6 + [0] * 6


@pytest.mark.parametrize("contamination", [0.05, 0.2])
@pytest.mark.parametrize("copies", [1, 3])
def test_contamination_is_the_false_alarm_rate_on_new_series(contamination, copies):
    rates = []
    for seed in range(6):
        X = np.tile(waves(100, channels=2, seed=seed), (copies, 1, 1))
        model = quick(contamination=contamination).fit(X)
        rates.append(np.mean(model.predict(waves(200, channels=2, seed=seed + 9)) == -1))
    assert np.mean(rates) == pytest.approx(contamination, abs=0.02 + 0.15 * contamination)


@pytest.mark.parametrize("count", [3, 6, 12])
def test_a_few_series_give_a_usable_threshold(count):
    models = [quick().fit(waves(count, channels=2, seed=seed)) for seed in range(8)]
    X = waves(40, channels=2, seed=9)
    assert np.mean([model.predict(X) == -1 for model in models]) < 0.12
    assert all((model.predict(X + 3) == -1).all() for model in models)
    assert "extrapolated" in models[0].run_summary().notes[1]


def test_new_groups_raise_no_more_false_alarms():
    def machines(count, seed):
        groups = np.tile(np.arange(count), 10)
        levels = np.random.default_rng(seed).normal(size=(count, 4, 1))
        return Split(waves(len(groups), 4, seed=seed) * np.exp(levels)[groups], groups=groups)

    train, new = machines(25, seed=0), machines(60, seed=1)
    model = quick().fit(train)
    assert (model.validation_, model.n_groups_) == ("whole groups", 25)
    assert np.mean(model.predict(new) == -1) < 0.15
    assert np.mean(quick().fit(train.X).predict(new) == -1) > 0.5
    assert "these 2 groups" in quick().fit(train[train.groups < 2]).run_summary().notes[-1]


@pytest.mark.parametrize("as_array", [False, True])
def test_overlapping_windows_raise_no_more_false_alarms(as_array):
    train = load(drifting_log(1500, seed=0), window=32, step=2).train
    new = load(drifting_log(8000, seed=1), window=32, step=16).train
    model = quick(contamination=0.1).fit(
        np.random.default_rng(0).permutation(train.X) if as_array else train
    )
    assert model.validation_ == "stretches of time"
    assert 0.03 < np.mean(model.predict(new) == -1) < 0.2


def test_no_window_is_scored_against_one_that_it_overlaps():
    split = load(drifting_log(200, seed=0), window=32, step=3).train
    rows = np.random.default_rng(0).permutation(len(split))
    for groups in (None, np.arange(len(split)) // 10):
        is_related, _, _ = related_series(replace(split, groups=groups), rows)
        steps = [set(range(start, start + 32)) for start in split.starts[rows]]
        overlaps = np.array([[bool(first & second) for second in steps] for first in steps])
        assert is_related[overlaps].all()


def test_a_gap_in_a_log_marks_its_windows():
    model = quick().fit(load(drifting_log(1000, seed=0), window=32).train)
    flow = drifting_log(320, seed=1)["flow"].to_numpy().copy()
    flow[100:140] = np.nan
    log = pl.DataFrame({"flow": flow})
    split = load(log, **model.load_options_).train
    in_gap = (split.starts + 32 > 100) & (split.starts < 140)
    reasons = model.diagnose(log).reasons
    assert ["long gap" in reason for reason in reasons] == in_gap.tolist()


def test_the_threshold_is_a_conformal_quantile():
    scores = np.arange(39.0)[::-1]
    assert conformal_threshold(scores, 0.05) == pytest.approx(1)
    assert conformal_threshold(scores, 0.5) == pytest.approx(19)
    assert conformal_threshold(scores, 0.001) < conformal_threshold(scores, 0.01) < 0


def test_distances_are_euclidean_in_units_of_the_spread():
    random = np.random.default_rng(0)
    kept, new = (random.normal(5, 2, (count, 2, 7)).astype(np.float32) for count in (9, 4))
    references = References(9, 2, 7, of_levels=False)
    references.fit(torch.tensor(kept))
    expected = np.square(new[:, None] - kept).sum(axis=3) / kept.var(axis=0).sum(axis=1)
    np.testing.assert_allclose(
        references(torch.tensor(new)), expected.transpose(2, 0, 1), rtol=3e-3
    )


def test_a_training_series_gets_its_held_out_score(fitted):
    np.testing.assert_array_equal(
        np.sort(fitted.score_samples(TRAIN)).round(5), np.sort(fitted.held_out_scores_).round(5)
    )
    spoiled = waves(600, channels=2)
    spoiled[7, 1] *= 1e30
    assert quick().fit_predict(spoiled)[7] == -1


def test_faults_among_the_training_series_are_reported():
    X = TRAIN.copy()
    X[[10, 30], [0, 1]] += 100
    with pytest.warns(UserWarning, match="2 of 40 healthy series are very unlike"):
        model = quick().fit(X)
    assert set(model.score_samples(X).argsort()[:2]) == {10, 30}


def test_the_module_gives_the_scores_in_any_batch(fitted):
    scores = fitted.score_samples(NEW)
    np.testing.assert_allclose(fitted.scorer_(torch.tensor(NEW).float()), scores, atol=2e-3)
    np.testing.assert_allclose(fitted.score_samples(NEW[3:4]), scores[3:4], atol=2e-3)


def test_float32_gives_the_same_scores_on_a_coarse_sensor_with_an_offset():
    X = 25.13 + 0.06 * (1.5 * waves(60, channels=2)).round()
    model = small(blocks=("levels", "spectra", "convolutions")).fit(X[:40])
    np.testing.assert_allclose(
        model.score_samples(X.astype("f")), model.score_samples(X), atol=5e-3
    )


def test_units_and_offsets_change_nothing():
    expected = quick().fit(TRAIN).score_samples(NEW)
    found = quick().fit(1e-6 * TRAIN + 100).score_samples(1e-6 * NEW + 100)
    np.testing.assert_allclose(found, expected, atol=5e-3)


def test_series_of_unequal_lengths():
    model = small().fit([x[:2, : 30 + at % 18] for at, x in enumerate(TRAIN)])
    series = [x[:2, : 47 - at] for at, x in enumerate(NEW)]
    series[5] = series[5] * 5
    scores = model.score_samples(series)
    assert scores.argmin() == 5
    assert scores[9] == pytest.approx(model.score_samples(series[9:10])[0], abs=2e-3)


@pytest.mark.parametrize("blocks", ["levels", "image", "convolutions"])
def test_one_block_alone(blocks, tmp_path):
    model = small(blocks=blocks).fit(TRAIN[:, :1])
    model.save(tmp_path / "model")
    assert (load_model(tmp_path / "model").predict(np.sort(NEW[:, :1])) == -1).all()


def test_a_saved_model_gives_the_same_answers(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    X = np.concatenate([NEW, TRAIN[:4], NEW * 2])
    np.testing.assert_allclose(loaded.decision_function(X), fitted.decision_function(X), atol=1e-5)
    assert loaded.run_summary() == fitted.run_summary()


def test_the_file_stops_growing(monkeypatch, tmp_path):
    monkeypatch.setattr(detector, "_MOST_REFERENCES", 200)
    for count in (200, 2000):
        quick().fit(waves(count, channels=1)).save(tmp_path / str(count))
    assert (tmp_path / "2000").stat().st_size < 1.01 * (tmp_path / "200").stat().st_size


@pytest.mark.parametrize(
    ("options", "X", "words"),
    [
        ({"contamination": 0}, TRAIN, "contamination must be above 0"),
        ({"contamination": 0.6}, TRAIN, "contamination must be above 0"),
        ({"contamination": "auto"}, TRAIN, "contamination must be above 0"),
        ({"blocks": "trends"}, TRAIN, "blocks must be one of"),
        ({}, np.ones((30, 20)), "at least 3 different"),
        ({}, load(drifting_log(50, seed=0), window=32, step=2).train, "overlaps all the others"),
    ],
)
def test_refusals(options, X, words):
    with pytest.raises(ValueError, match=words):
        quick(**options).fit(X)


@pytest.mark.gpu
def test_a_gpu_fit_scores_as_on_the_cpu(tmp_path):
    model = small(device="cuda").fit(TRAIN)
    new = waves(10, seed=1)
    new[0, 2] += 5
    assert model.predict(new)[0] == -1
    model.save(tmp_path / "model")
    on_cpu = load_model(tmp_path / "model").set_params(device="cpu")
    np.testing.assert_allclose(model.score_samples(new), on_cpu.score_samples(new), atol=0.05)
