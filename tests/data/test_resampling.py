"""`rate=`, against sines whose values are known at any time."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fusiongaf.data import load
from tests.data.helpers import follow_each


def sine(times, hertz=2):
    return np.sin(2 * np.pi * hertz * times)


def resampled(stamps, values, rate=50, name="time_s", **options):
    """The whole log as one series."""
    return load([pl.DataFrame({name: stamps, "v": values})], rate=rate, **options).train


@pytest.mark.parametrize("source_rate", [20, 50, 128, 200, 997.3])
def test_a_slow_sine_is_kept(source_rate):
    times = np.arange(int(8 * source_rate)) / source_rate
    split = resampled(times, 101325 + sine(times))
    assert split.interval == 0.02
    assert abs(split.shape[2] - 400) <= 2
    assert_allclose(split.X[0, 0] - 101325, sine(np.arange(split.shape[2]) / 50), atol=0.03)


@pytest.mark.parametrize("jitter", [0, 0.3])
def test_a_fast_sine_does_not_alias(jitter):
    times = (np.arange(4000) + np.random.default_rng(0).uniform(-jitter, jitter, 4000)) / 500
    times -= times[0]
    values = resampled(times, sine(times) + sine(times, 47)).X[0, 0]
    assert_allclose(values[20:-20], sine(np.arange(len(values)) / 50)[20:-20], atol=0.03)


@pytest.mark.parametrize("spacing", [0, 0.0002], ids=["one stamp", "stamped on arrival"])
def test_packets_are_spread_out(spacing):
    rows = np.arange(800)
    delays = np.random.default_rng(0).uniform(0, 0.01, 100).repeat(8)
    values = resampled(rows // 8 * 0.08 + rows % 8 * spacing + delays, sine(rows / 100)).X[0, 0]
    assert_allclose(values, sine(np.arange(len(values)) / 50), atol=0.03)


def test_gaps_labels_and_rows_are_kept():
    rows = np.arange(800)
    stamps = [
        datetime(2031, 1, 1) + timedelta(seconds=row / 100 + 60 * (row >= 400)) for row in rows
    ]
    values = np.where((rows >= 100) & (rows < 110), np.nan, sine(rows / 100))
    log = pl.DataFrame({"time": stamps, "v": values, "label": np.where(rows < 200, "a", "b")})
    split = load(log, window=100, rate=50).train
    assert split.y.tolist() == ["a", "b", "b", "b"]
    assert split.starts.tolist() == [0, 200, 400, 600]
    assert split.index["start_time"].to_list() == stamps[::200]
    assert np.flatnonzero(np.isnan(split.X)).tolist() == list(range(50, 55))
    assert split.to_rows(range(4)).tolist() == (rows // 200).tolist()


def test_the_unit_comes_from_the_name_the_size_or_the_user():
    times = np.arange(400) / 100
    expected = resampled(times, sine(times)).X
    for name, stamps in (("Time (ms)", 1e3 * times), ("timestamp", 1.7e12 + 1e3 * times)):
        assert_allclose(resampled(stamps, sine(times), name=name).X, expected, atol=1e-6)
    log = pl.DataFrame({"time": 1e3 * times, "v": sine(times)})
    with pytest.raises(ValueError, match="time_unit='ms'"):
        load(log, window=200, rate=50)
    assert_allclose(load(log, window=200, rate=50, time_unit="ms").train.X, expected, atol=1e-6)


def test_rate_needs_times():
    log = pl.DataFrame({"v": sine(np.arange(100) / 50)})
    with pytest.raises(ValueError, match="rate= needs times"):
        load(log, window=10, rate=50)
    trained = load(log.with_columns(time=np.arange(100) / 50), window=10, rate=50).train
    assert len(follow_each(log, **trained.load_options)["time=False"]) == 10


@pytest.mark.parametrize("options", [{}, {"rate": 50}])
def test_a_faster_recording_is_brought_down_to_the_training_rate(options):
    def log(rate):
        times = np.arange(8 * rate) / rate
        return pl.DataFrame({"time": times, "v": sine(times)})

    trained = load(log(50), window=40, **options).train
    assert_allclose(load(log(200), **trained.load_options).train.X, trained.X, atol=0.02)
    if options:
        with pytest.raises(ValueError, match="slower recording"):
            load(log(10), **trained.load_options)
