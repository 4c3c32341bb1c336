"""New data that is unlike the training data is named, and ordinary new data passes."""

import itertools
import warnings
from dataclasses import asdict, replace

import numpy as np
import pytest

from fusiongaf import (
    CascadeForestClassifier,
    EnsembleClassifier,
    FusionClassifier,
    FusionFeatures,
    SizeSearch,
    Split,
    UnfamiliarDataWarning,
    load,
    load_model,
)
from fusiongaf.data import motions, prepare
from fusiongaf.estimators.base import SeriesClassifier
from fusiongaf.estimators.unfamiliar import ChannelSummary, check_data
from fusiongaf.estimators.unfamiliar.runs import longest_runs
from fusiongaf.estimators.unfamiliar.summary import SeriesStatistics
from fusiongaf.storage import read_model, write_model

pytestmark = pytest.mark.filterwarnings("error", "ignore:interpolated")

TRAIN = motions(80, 64)
NEW = motions(40, 64, seed=1)
GAP = "a long gap with no readings"


class Toy(SeriesClassifier):
    """Keeps the series that it is given, and learns nothing."""

    def __init__(self, size=8):
        self.size = size

    def _fit(self, split, codes):
        self.seen_ = prepare(split).X

    def _predict_proba(self, series):
        return np.full((len(series.X), len(self.classes_)), 1 / len(self.classes_))

    def _export(self):
        return {}, {}

    def _restore(self, settings, arrays):
        pass


def changed(split, index, change):
    X = split.X.copy()
    X[index] = change(X[index])
    return replace(split, series=X)


def reasons(train, new):
    return check_data(new, ChannelSummary.of(train)).reasons.tolist()


def warnings_of(call, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments)
    return [warning for warning in caught if warning.category is UnfamiliarDataWarning]


def windows_of(folder, readings, window=20):
    path = folder / "log.npz"
    np.savez(path, X=readings, y=np.arange(len(readings)) // window % 2)
    return load(path, window=window, step=window).train


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


STUCK = changed(NEW, np.s_[:3, 1], np.zeros_like)


def test_longest_runs_agree_with_a_loop():
    mask = noise(30, 2, 9) > 0
    expected = [
        max((len(list(run)) for value, run in itertools.groupby(line) if value), default=0)
        for line in mask.reshape(-1, 9)
    ]
    assert longest_runs(mask).ravel().tolist() == expected


def test_statistics_agree_with_numpy_far_from_zero():
    X = 1e9 + noise(20, 2, 30)
    X[noise(20, 2, 30, seed=1) > 1] = np.nan
    statistics = SeriesStatistics.of(Split(X))
    np.testing.assert_allclose(statistics.mean, np.nanmean(X, axis=2), rtol=1e-14)
    np.testing.assert_allclose(statistics.std, np.nanstd(X, axis=2), rtol=1e-6)


@pytest.mark.parametrize("count", [4, 80])
def test_ordinary_series_pass_even_with_one_series_a_class(count):
    assert set(reasons(TRAIN[:count], motions(400, 64, seed=2))) == {""}


def test_a_batch_of_one_quiet_class_passes():
    new = motions(400, 64, seed=2)
    assert set(reasons(TRAIN, new[new.y == "rest"])) == {""}


@pytest.mark.parametrize(("factor", "text"), [(9.81, "9.8"), (1 / 9.81, "0.1"), (1000, "1000")])
def test_other_units_name_the_channels_and_the_factor_for_every_series(factor, text):
    new = changed(TRAIN, np.s_[:, [0, 2]], lambda values: values * factor)
    assert set(reasons(TRAIN, new)) == {f"x, z: about {text} times as large as in training"}


def test_other_units_in_some_series_leave_the_others_alone():
    found = reasons(TRAIN, changed(NEW, np.s_[:16], lambda values: values * 1000))
    assert [bool(reason) for reason in found] == [True] * 16 + [False] * 24


def test_an_offset_is_named():
    celsius = Split(20 + noise(40, 1, 50), channels=["heat"])
    kelvin = replace(celsius, series=celsius.X + 273)
    assert set(reasons(celsius, kelvin)) == {"heat: shifted by about 273 from training"}


def test_a_stuck_sensor_is_named_with_its_value():
    assert reasons(TRAIN, STUCK) == ["y: stuck at 0"] * 3 + [""] * 37
    midway = changed(NEW[:1], np.s_[:, 0, 20:], np.ones_like)
    assert reasons(TRAIN, midway) == ["x: stuck at one value"]


def test_an_on_off_sensor_may_rest_but_not_at_a_far_value():
    switch = np.zeros((10, 1, 40))
    switch[:, 0, 10] = 1
    half_on = np.tile(np.repeat([0.0, 1], 20), (30, 1, 1))
    assert set(reasons(Split(switch), Split(half_on))) == {""}
    resting = np.array([0.0, 1, 255])[:, None, None] * np.ones(40)
    assert reasons(Split(switch), Split(resting)) == ["", "", "channel_0: stuck at 255"]


@pytest.mark.parametrize("value", [0, 21.6])
def test_a_channel_that_was_constant_may_stay_so_or_move_a_little(value):
    train = Split(np.full((30, 1, 40), value))
    assert set(reasons(train, train)) == {""}
    assert set(reasons(train, Split(value + 0.01 * noise(30, 1, 40)))) == {""}


def test_z_normalised_series_notice_a_missing_normalisation():
    X = noise(60, 1, 50)
    X = (X - X.mean(axis=2, keepdims=True)) / X.std(axis=2, keepdims=True)
    assert not any(reasons(Split(X[:2]), Split(X[2:])))
    assert all(reasons(Split(X[:2]), Split(5 * X[2:])))


def test_z_normalised_series_that_are_mostly_flat_cannot_be_all_zero():
    pulses = np.eye(40)[:5, None]
    pulses = (pulses - pulses.mean()) / pulses.std()
    assert reasons(Split(pulses), Split(0 * pulses[:1])) == ["channel_0: stuck at 0"]


def test_padding_and_short_gaps_are_no_faults_and_long_gaps_are():
    X = NEW.X[:4].copy()
    X[0, :, 12:] = np.nan
    X[1, 0, 10:26] = np.nan
    X[2, 0, 10:27] = np.nan
    X[3, 2] = np.nan
    assert reasons(TRAIN, Split(X, channels=NEW.channels)) == ["", "", f"x: {GAP}", f"z: {GAP}"]


def test_every_window_that_touches_a_long_gap_is_named(tmp_path):
    readings = noise(200, 2)
    train = windows_of(tmp_path, readings)
    readings[59:100, 1] = np.nan
    readings[150:153, 0] = np.nan
    expected = [""] * 2 + [f"channel_1: {GAP}"] * 3 + [""] * 5
    assert reasons(train, windows_of(tmp_path, readings)) == expected


def test_a_slow_sensor_has_no_long_gaps_until_it_stops(tmp_path):
    readings = noise(400, 2)
    readings[np.arange(400) % 10 > 0, 1] = np.nan
    model = Toy().fit(windows_of(tmp_path, readings))
    assert len(model.seen_) == 20
    readings[301:, 1] = np.nan
    check = model.check_data(windows_of(tmp_path, readings))
    assert check.unfamiliar.tolist() == [False] * 15 + [True] * 5


def test_training_leaves_out_series_with_long_gaps():
    train = changed(TRAIN, np.s_[:6, 1, 20:], lambda values: np.nan)
    with pytest.warns(UserWarning, match="6 of 80 training series have a long gap in y"):
        model = Toy().fit(train)
    np.testing.assert_array_equal(model.seen_, TRAIN.X[6:])


def test_training_refuses_to_lose_a_class_to_gaps():
    train = changed(TRAIN, np.s_[2::4, 1, 20:], lambda values: np.nan)
    with pytest.raises(ValueError, match=r"long gap in y\. That leaves no series of run"):
        Toy().fit(train)


def test_a_transformer_still_gives_a_row_for_each_series():
    train = changed(TRAIN, np.s_[:6, 1, 20:], lambda values: np.nan)
    assert len(FusionFeatures(blocks=["levels"]).fit_transform(train)) == 80


@pytest.mark.parametrize("method", ["predict", "predict_proba", "score"])
def test_each_call_warns_once(method):
    [warning] = warnings_of(getattr(Toy().fit(TRAIN), method), STUCK)
    assert "3 of 40 series are unlike the training data. y: stuck at 0." in str(warning.message)


def test_a_blank_channel_warns_and_every_series_gets_a_label():
    with pytest.warns(UnfamiliarDataWarning, match=f"z: {GAP}"):
        labels = Toy().fit(TRAIN).predict(changed(NEW, np.s_[:, 2], lambda values: np.nan))
    assert len(labels) == 40


def test_a_code_for_no_reading_is_a_gap_and_no_fault():
    new = changed(NEW, np.s_[:, 0, 30], lambda values: -9999)
    with pytest.warns(UserWarning, match="taken as gaps"):
        assert not Toy().fit(TRAIN).check_data(new.X).unfamiliar.any()


def test_an_ensemble_warns_once():
    network = FusionClassifier("cnn", size=8, epochs=1, device="cpu", verbose=False)
    cascade = CascadeForestClassifier(forests=["extra"], n_estimators=4)
    with warnings.catch_warnings(action="ignore"):
        model = EnsembleClassifier(network, cascade, random_state=0).fit(TRAIN)
    for method in (model.predict, model.score, model.predict_with_members):
        assert len(warnings_of(method, STUCK)) == 1


def test_a_search_is_silent_on_its_folds_and_warns_once_on_new_data():
    train = changed(TRAIN, np.s_[0], lambda values: values * 1000)
    folds = [(np.arange(40, 80), np.arange(40))]
    search = SizeSearch(Toy(), bounds=(8, 16), trials=1, cv=folds, verbose=False)
    assert warnings_of(search.fit, train) == []
    assert len(warnings_of(search.predict, STUCK)) == 1


def test_a_model_can_opt_out():
    class Detector(Toy):
        _checks_new_data = False

    assert warnings_of(Detector().fit(TRAIN).predict, STUCK) == []


def test_the_summary_is_saved_and_a_file_without_one_predicts_as_before(tmp_path):
    path = tmp_path / "model.safetensors"
    model = FusionFeatures(blocks=["levels"]).fit(TRAIN)
    model.save(path)
    assert load_model(path).check_data(STUCK).message == model.check_data(STUCK).message != ""

    settings, arrays = read_model(path)
    del settings["channel_summary"]
    write_model(path, settings, arrays)
    load_model(path).save(path)
    with pytest.warns(UnfamiliarDataWarning):
        expected = model.transform(STUCK)
    np.testing.assert_array_equal(load_model(path).transform(STUCK), expected)


def test_the_summary_does_not_grow_with_the_training_set():
    summary = ChannelSummary.of(motions(400, 256))
    assert sum(np.size(value) for value in asdict(summary).values()) <= 13 * 3


@pytest.mark.parametrize("form", [np.asarray, list, Split, lambda X: X[:, 0]])
def test_a_model_of_windows_refuses_another_length_in_any_form(tmp_path, form):
    model = Toy().fit(windows_of(tmp_path, noise(200, 1)))
    assert len(model.predict(form(noise(3, 1, 20)))) == 3
    with pytest.raises(ValueError, match="windows of 20 steps, got 12"):
        model.predict(form(noise(3, 1, 12)))
