"""Frames, missing codes, axes and rates, as every estimator takes them."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, cross_val_score

from fusiongaf import DrCIFClassifier, FusionTransformer, Split, load, load_model
from fusiongaf.data import motions, prepare
from fusiongaf.estimators.base import SeriesClassifier
from fusiongaf.estimators.inputs import load_for_model
from fusiongaf.storage import read_model, write_model

DATA = motions(16, 20)
X = DATA.X.astype(float)
STEPS = X.transpose(0, 2, 1).reshape(-1, 3)
DAYS = [f"{day}{part}" for part in ("", "_pm", "_eve", "_night") for day in "abcde"]


class Nearest(SeriesClassifier):
    """Takes the label of the nearest training series, so it is right on those alone."""

    def _fit(self, split, codes):
        self.series_ = prepare(split).X
        self.codes_ = codes

    def _predict_proba(self, series):
        self.seen_ = series.X
        distances = np.abs(series.X[:, None] - self.series_).sum(axis=(2, 3))
        return np.eye(len(self.classes_))[self.codes_[distances.argmin(axis=1)]]

    def _export(self):
        raise NotImplementedError

    def _restore(self, settings, arrays):
        raise NotImplementedError


def make_log(seconds=0.02, **extra):
    times = [datetime(2031, 1, 1) + timedelta(seconds=seconds * row) for row in range(320)]
    columns = {"time": times, **dict(zip("xyz", STEPS.T, strict=True))}
    return pd.DataFrame(columns | {"activity": DATA.y.repeat(20)} | extra)


def make_panel():
    index = pd.MultiIndex.from_product([[f"s{15 - at}" for at in range(16)], range(20)])
    return pd.DataFrame(STEPS, index, ["x", "y", "z"])


@pytest.mark.parametrize(
    "convert",
    [
        lambda log: log,
        lambda log: log.set_index("time"),
        lambda log: log.set_index("time").tz_localize("Asia/Tokyo"),
        lambda log: log.astype({"activity": "category", "x": "Float64", "y": object}),
        lambda log: pl.DataFrame(log.to_dict("list")),
        lambda log: pl.DataFrame(log.to_dict("list")).lazy(),
    ],
    ids=["pandas", "time index", "time zone", "other types", "polars", "lazy"],
)
def test_a_log_in_a_frame(convert):
    frame = convert(make_log())
    split = load(frame, window=20).train
    assert_array_equal(split.X, X)
    assert split.interval == pytest.approx(0.02)
    model = Nearest().fit(split)
    assert model.score(frame) == 1
    assert_array_equal(model.predict(make_log()[["z", "time", "y", "x"]]), DATA.y)


def test_the_users_frame_is_not_changed():
    frame = pl.DataFrame(make_log().to_dict("list"))
    frame[3, "x"] = -9999
    before = frame.clone()
    assert np.isnan(load(frame, window=20).train.X[0, 0, 3])
    assert frame.equals(before)


def test_a_log_needs_load():
    log = make_log()
    with pytest.raises(ValueError, match=r"window=.*fusiongaf\.load"):
        Nearest().fit(log.drop(columns="activity"), log["activity"])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("names", [DAYS, [f"t{step}0" for step in range(20)]])
def test_a_wide_frames_columns_are_matched_by_name(library, names):
    frame = library(dict(zip(names, X[:, 0].T, strict=True)))
    model = Nearest().fit(frame, DATA.y)
    assert model.score(frame[names[::-1]], DATA.y) == 1
    assert_array_equal(model.seen_[:, 0], X[:, 0])
    with pytest.raises(ValueError, match=r"missing: a|19 features"):
        model.predict(frame[names[1:]])


def test_a_wide_frame_brings_its_labels_and_says_what_it_leaves_out():
    frame = pd.DataFrame(X[:, 0]).add_prefix("t").assign(id=range(16), label=DATA.y == "run")
    with pytest.warns(UserWarning, match=r"left out \(ID\): id"):
        model = Nearest().fit(frame)
    assert model.classes_.tolist() == [False, True]
    assert model.lengths_ == (20, 20)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_a_list_of_frames_has_time_down_the_rows(library):
    frames = [library(dict(zip("xyz", series, strict=True))) for series in X]
    model = Nearest().fit(frames, DATA.y)
    assert model.channels_ == ["x", "y", "z"]
    assert_array_equal(model.series_, X)
    assert model.score([frame[["z", "x", "y"]] for frame in frames], DATA.y) == 1
    assert model.score(X, DATA.y) == 1


@pytest.mark.parametrize("labels", ["array", "by instance", "by row"])
def test_a_panel(labels):
    panel = make_panel()
    y = {
        "array": DATA.y,
        "by instance": pd.Series(DATA.y, panel.index.unique(0)).sort_index(),
        "by row": pd.Series(DATA.y.repeat(20), panel.index),
    }[labels]
    model = Nearest().fit(panel, y)
    assert_array_equal(model.series_, X)
    assert_array_equal(model.predict(panel[["y", "z", "x"]]), DATA.y)


def test_the_transformer_takes_frames():
    transformer = FusionTransformer(8).fit(make_panel())
    assert_allclose(transformer.transform(make_panel()[["z", "y", "x"]]), transformer.transform(X))


def test_cross_validation_takes_a_split():
    split = load(make_log(subject=np.arange(320) // 80), window=20).train
    options = {"groups": split.groups, "cv": GroupKFold(4), "error_score": "raise"}
    expected = cross_val_score(Nearest(), X, DATA.y, **options)
    assert_array_equal(cross_val_score(Nearest(), split, split.y, **options), expected)


def test_one_channel_may_come_last():
    last = X[:, 0, :, None]
    model = Nearest().fit(last, DATA.y)
    assert_array_equal(model.series_, X[:, :1])
    assert model.score(list(last), DATA.y) == 1


def test_many_short_channels_need_a_split():
    keras = X.transpose(0, 2, 1)
    with pytest.raises(ValueError, match=r"20 channels of only 3 steps.*transpose.*Split"):
        Nearest().fit(keras, DATA.y)
    assert Nearest().fit(Split(keras), DATA.y).score(keras, DATA.y) == 1


@pytest.mark.filterwarnings("ignore:interpolated")
@pytest.mark.parametrize(("options", "code"), [({}, -9999), ({"missing": [32767]}, 32767)])
def test_missing_codes_are_gaps_at_predict_time(options, code):
    model = Nearest().fit(load(make_log(), window=20, **options))
    new = X.copy()
    new[:, 1, 5] = code
    with pytest.warns(UserWarning, match=f"{code} in y"):
        assert model.score(new, DATA.y) == 1
    assert_allclose(model.seen_[:, 1, 5], (X[:, 1, 4] + X[:, 1, 6]) / 2)
    assert (new[:, 1, 5] == code).all()


def test_a_model_may_have_no_missing_codes():
    model = Nearest().fit(Split(X, DATA.y, roles={"missing": []}))
    model.predict(np.where(X > 1, -9999, X))
    assert model.seen_.min() == -9999


@pytest.mark.parametrize("seconds", [20, 20_000, 1728, 0.04])
def test_dated_rows_of_a_slower_rate_are_refused(seconds):
    model = Nearest().fit(load(make_log(), window=20))
    with pytest.raises(ValueError, match=r"apart in time, and in the training recording 0\.02 s"):
        model.predict(make_log(seconds))


def test_a_faster_recording_is_brought_down():
    model = Nearest().fit(load(make_log(), window=20))
    with pytest.warns(UserWarning, match="resampled"):
        assert len(model.predict(make_log(0.005))) == 4
    with pytest.raises(ValueError, match=r"rate=50\.0"):
        model.predict(load(make_log(0.005), window=20))
    assert len(model.predict(load(make_log(0.005), window=20, rate=50.0))) == 4


def test_an_array_of_other_windows_is_refused():
    with pytest.raises(ValueError, match="windows of 20 steps, got 10"):
        Nearest().fit(load(make_log(), window=20)).predict(X[:, :, :10])


def test_windows_with_no_label_are_kept_for_a_model():
    model = Nearest().fit(load(make_log(), window=20))
    log = make_log()
    log.loc[:99, "activity"] = None
    assert len(load(log, window=20).train) == 11
    assert len(load_for_model(model, log).train) == 16


def test_roles_are_saved_and_a_model_without_them_still_reads_its_log(tmp_path):
    log = make_log(sno=np.arange(320))
    split = load(log, window=20, columns=["sno", "x", "y", "z"], missing=[-7]).train
    model = DrCIFClassifier(2, random_state=0).fit(split)
    path = tmp_path / "model.safetensors"
    model.save(path)
    assert load_model(path).load_options_ == model.load_options_

    # Version 0.1.0 read the counter as a sensor, and stored the window alone.
    settings, arrays = read_model(path)
    settings["shared"]["load_options_"] = {"window": 20, "step": 20}
    write_model(path, settings, arrays)
    old = load_model(path)
    assert_array_equal(
        old.predict_proba(load(log, **old.load_options_)), model.predict_proba(split)
    )
