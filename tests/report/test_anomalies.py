from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from matplotlib import dates

from fusiongaf import Split, load
from fusiongaf.estimators.anomaly.diagnosis import Diagnosis
from fusiongaf.report.anomalies import anomaly_columns, anomaly_metrics, plot_scores
from tests.report.helpers import draw, texts

START = datetime(2024, 3, 1)


def diagnosis_of(odd, channels=("_flow", "$p_{$")):
    """`odd` holds each series' odd channel, or -1 for a normal series."""
    details = np.zeros((len(odd), len(channels) + 1, 1))
    for row, channel in enumerate(odd):
        details[row, channel] = -3 if channel >= 0 else 0
    return Diagnosis.of(details, np.zeros((len(odd), len(channels)), bool), -1, list(channels))


def log(minutes, **columns):
    readings = np.random.default_rng(0).normal(size=(2, len(minutes)))
    times = [START + timedelta(minutes=int(minute)) for minute in minutes]
    return pl.DataFrame({"time": times, "a": readings[0], "b": readings[1], **columns})


def test_columns_and_metrics():
    diagnosis = diagnosis_of([-1, 1, 1, 0])
    columns = anomaly_columns(diagnosis)
    assert columns["label"] == ["normal", "anomaly", "anomaly", "anomaly"]
    assert columns["score"] == [0, -3, -3, -3]
    assert columns["odd_channel"] == ["", "$p_{$", "$p_{$", "_flow"]
    assert columns["reason"][::3] == ["", "_flow: an unusual pattern"]
    split = Split(np.zeros((4, 2, 5)), np.array(["ok", "ok", "worn", None], object))
    assert anomaly_metrics(split, diagnosis) == {
        "series": 4,
        "anomalies": 3,
        "anomaly_share": 0.75,
        "threshold": -1,
        "odd_channels": {"$p_{$": 2, "_flow": 1},
        "anomaly_share_by_label": {"ok": 0.5, "worn": 1.0},
    }


def test_the_axis_is_the_time_at_which_each_window_ends():
    split = load(log([*range(30), *range(500, 510)]), window=10).train
    (axes,) = draw(plot_scores(split, diagnosis_of([-1, 0, 1, 1]))).axes
    scores, threshold = axes.lines
    minutes = (scores.get_xdata() - dates.date2num(START)) * 24 * 60
    np.testing.assert_allclose(minutes, [9, 19, 29, np.nan, 509], atol=1e-3)
    assert threshold.get_ydata() == [-1, -1]
    assert texts(axes.get_legend().texts) == ["score", "threshold", "$p_{$ (2)", "_flow (1)"]
    assert [len(points.get_offsets()) for points in axes.collections] == [2, 1]


def test_groups_with_the_same_times_stand_side_by_side():
    frame = log([*range(20), *range(20)], pump=["$x_{$"] * 20 + ["north"] * 20)
    split = load(frame, window=10, group="pump").train
    (axes,) = draw(plot_scores(split, diagnosis_of([-1] * 4))).axes
    assert texts(axes.get_xticklabels()) == ["$x_{$", "north"]
    np.testing.assert_array_equal(axes.lines[0].get_xdata(), [0, 1, np.nan, 2, 3])


@pytest.mark.parametrize("count", [1, 30])
def test_a_plain_array_with_many_channels(count):
    channels = [f"sensor {at}" for at in range(count)]
    diagnosis = diagnosis_of(range(count), channels)
    (axes,) = draw(plot_scores(Split(np.zeros((count, count, 4))), diagnosis)).axes
    last = texts(axes.get_legend().texts)[-1]
    assert last == ("anomaly (1)" if count == 1 else "other channels (22)")
    with pytest.raises(ValueError, match="50 series came with"):
        plot_scores(Split(np.zeros((50, count, 4))), diagnosis)
