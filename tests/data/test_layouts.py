"""Long tables, rows of channels, arrays with time first, and files of odd shape."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fusiongaf.data import load, prepare
from tests.data.helpers import CASES, blocks, follow_each, noise, offers, write_table

READINGS = noise(120).reshape(40, 3)
WINDOWS = READINGS.reshape(4, 10, 3).transpose(0, 2, 1)


def sensor_log(names=("time", "sensor", "value"), sensors=("temp", "rpm", "amps")):
    columns = [blocks(np.arange(40), 3), np.tile(sensors, 40), READINGS.ravel()]
    table = dict(zip(names, columns, strict=True))
    return pl.DataFrame(table | {"label": blocks(["on", "off"], 60)})


def test_a_row_for_each_sensor():
    split = load(CASES / "sensor_value.csv", window=10).train
    values = pl.read_csv(CASES / "sensor_value.csv")["value"].to_numpy()
    assert split.channels == ["temp", "rpm", "amps"]
    assert_array_equal(split.X, values.reshape(4, 10, 3).transpose(0, 2, 1))


@pytest.mark.parametrize(
    "log",
    [
        sensor_log(("ts", "tag", "reading"), ("TI-1", "PI-2", "FI-3")),
        sensor_log(("Zeit", "Größe", "Wert")),
        sensor_log(sensors=(1, 2, 3)),
        sensor_log().sort(pl.col("sensor").replace({"temp": "a", "rpm": "b", "amps": "c"}), "time"),
        sensor_log().drop("time"),
        sensor_log().with_columns(pl.col("time") + np.tile([0, 0.3, 0.7], 40)),
        sensor_log().with_columns(unit=np.tile(["C", "1/min", "A"], 40)),
    ],
    ids=["tags", "german", "numbers", "stacked", "no time", "staggered", "units"],
)
def test_any_log_with_a_row_for_each_sensor(log):
    split = load(log, window=10).train
    assert_array_equal(split.X, WINDOWS)
    assert split.y.tolist() == ["on", "on", "off", "off"]
    assert split.groups is None


def test_a_sensor_that_misses_a_reading_has_a_gap():
    split = load(sensor_log().filter(np.arange(120) != 13), window=10).train
    expected = WINDOWS.copy()
    expected[0, 1, 4] = np.nan
    assert_array_equal(split.X, expected)


def test_sensors_or_subjects_are_asked_about():
    splits = follow_each(sensor_log(("time", "q", "value"), ("a", "b", "c")), window=10)
    assert_array_equal(splits["channel='q'"].X, WINDOWS)
    assert splits["group='q'"].shape == (12, 1, 10)


def test_sensors_are_picked_and_remembered_by_name():
    split = load(sensor_log(), window=10, columns=["amps", "temp"]).train
    assert_array_equal(split.X, WINDOWS[:, [2, 0]])
    assert_array_equal(load(sensor_log().reverse(), **split.load_options).train.X, split.X)


def test_a_row_for_each_channel():
    split = load(CASES / "channel_rows.csv").train
    steps = pl.read_csv(CASES / "channel_rows.csv").select("^t\\d$").to_numpy()
    assert split.channels == ["gx", "gy"]
    assert_array_equal(split.X, steps.reshape(2, 6, 8).transpose(1, 0, 2))
    assert split.y.tolist() == ["a", "b"] * 3
    assert split.to_rows(range(6)).tolist() == list(range(6)) * 2


@pytest.mark.parametrize("names", [("id", "axis"), ("rec", "Kanal"), (None, "lead"), ("id", "q")])
def test_rows_of_channels_under_other_names(names):
    X = noise(96).reshape(4, 3, 8)
    columns = {names[0]: blocks(["k", "b", "z", "a"], 3), names[1]: ["z", "x", "y"] * 4}
    columns.pop(None, None)
    columns |= {f"v{step}": X[:, :, step].ravel() for step in range(8)}
    table = pl.DataFrame(columns | {"label": blocks([0, 1, 1, 0], 3)})
    split = follow_each(table)["channel='q'"] if names[1] == "q" else load(table).train
    assert split.channels == ["z", "x", "y"]
    assert_array_equal(split.X, X)


def test_one_series_for_each_id():
    split = load(CASES / "long_unequal.csv", series="id").train
    table = pl.read_csv(CASES / "long_unequal.csv")
    assert prepare(split).lengths.tolist() == [10, 13, 16, 19]
    assert_array_equal(split.X[~np.isnan(split.X)], table["value"])
    assert split.y.tolist() == ["a", "b", "a", "b"]
    assert ("series", "id") in offers(CASES / "long_unequal.csv")

    shuffled = load(table.sample(fraction=1, shuffle=True, seed=0), series="id").train
    assert_array_equal(shuffled.X[shuffled.groups.argsort()], split.X)


def test_series_keep_their_subjects_together():
    rows = np.arange(120)
    table = pl.DataFrame({"subject": rows // 30, "trial": rows // 10 % 3, "v": noise(120)})
    split = load(table, series="trial").train
    assert split.shape == (12, 1, 10)
    assert split.index.select("group", "id").rows() == [divmod(at, 3) for at in range(12)]


@pytest.mark.parametrize("kind", ["dict", "frame", "file", "no header"])
def test_labels_for_each_id(tmp_path, kind):
    table = pl.read_csv(CASES / "long_unequal.csv").drop("label")
    columns = {"state": ["d", "c", "b", "a"], "id": [3, 2, 1, 0]}
    labels = {
        "dict": dict(zip(columns["id"], columns["state"], strict=True)),
        "frame": pl.DataFrame(columns),
        "file": write_table(tmp_path / "a.csv", columns, separator=";"),
        "no header": write_table(tmp_path / "b.csv", columns, include_header=False),
    }[kind]
    assert load(table, series="id", labels=labels).train.y.tolist() == ["a", "b", "c", "d"]
    assert load(table, window=10, labels=labels).train.y.tolist() == ["a", "b", "c", "d"]
    with pytest.raises(ValueError, match="no label for 1, 2, 3"):
        load(table, series="id", labels={0: "a"})


@pytest.mark.parametrize(
    "spell", ["{c}_{s}0", "{c}[{s}5]", "{c}_{s}.5", "t{s}_{c}", "t{s}_{c}1", "{c} {s}0 ms"]
)
def test_steps_of_any_numbers_make_channels(spell):
    X = noise(48).reshape(4, 2, 6)
    columns = {
        spell.format(c=channel, s=step): X[:, position, step]
        for step in (0, 3, 1, 2, 5, 4)
        for position, channel in enumerate("xy")
    }
    assert_array_equal(load(pl.DataFrame(columns)).train.X, X)


@pytest.mark.parametrize(
    "names",
    [["mon", "tue", "wed", "thu"], ["t10", "t20", "t30", "t40"], ["400.5", "401", "7", "8"]],
)
def test_a_wide_tables_columns_are_matched_by_name(names):
    table = pl.DataFrame(noise(24).reshape(6, 4), names).with_columns(label=np.arange(6) % 2)
    trained = load(table).train
    new = load(table.select(names[::-1]), **trained.load_options).train
    assert_array_equal(new.X, trained.X)


def test_a_wide_table_leaves_out_a_counter_and_a_copy_of_the_label(tmp_path):
    X = noise(60).reshape(12, 5)
    labels = np.arange(12) % 3
    np.savetxt(tmp_path / "a.csv", np.column_stack([range(12), X, 5 * labels, labels]), "%g", ",")
    assert_array_equal(load(tmp_path / "a.csv", label=-1).train.X[:, 0], X)


def test_one_channel_with_time_first():
    data = load(CASES / "time_first.npz")
    assert_array_equal(data.test.X[:, 0], np.load(CASES / "time_first.npz")["X_test"][:, :, 0])


def test_many_short_channels_are_asked_about(tmp_path):
    X = noise(768).reshape(2, 128, 3)
    np.save(tmp_path / "keras.npy", X)
    splits = follow_each(tmp_path / "keras.npy")
    assert_array_equal(splits["time_axis=1"].X, X.transpose(0, 2, 1))
    assert_array_equal(splits["time_axis=2"].X, X)
    np.savez(tmp_path / "named.npz", X=X, channels=["x", "y", "z"])
    assert load(tmp_path / "named.npz").train.shape == (2, 3, 128)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a"])
def test_a_ts_file_under_another_suffix(read, name):
    content = (CASES / "ts_format.txt").read_text()
    split = read("# About it\n" + content, name)
    assert split.shape == (6, 1, 8)
    assert split.X[0, 0, -1] == 0.083
    assert split.y.tolist() == ["a", "b"] * 3


@pytest.mark.parametrize("end", [";\n", ",;\n", "; \r\n"])
def test_lines_that_end_in_a_semicolon(read, end):
    content = (CASES / "semicolon_ends.txt").read_text().replace(";\n", end)
    split = read(content, "raw.txt", window=10)
    assert split.shape == (4, 3, 10)
    assert split.X[0, :, 0].tolist() == [0.744, -0.399, -0.197]
    assert split.y.tolist() == ["hop", "hop", "nod", "nod"]


@pytest.mark.parametrize("separator", [",", " ", "\t"])
def test_a_header_that_has_no_field_for_the_row_names(read, separator):
    content = (CASES / "r_row_names.txt").read_text().replace(",", separator)
    split = read(content, "r.txt", window=10)
    assert split.channels == ["temp", "damp", "lux", "gas"]
    assert split.X[0, :, 0].tolist() == [-0.851, -1.035, -1.114, -0.878]


def test_a_header_that_lacks_its_last_name_is_not_shifted(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(
        "time,v\n" + "".join(f"{row},{value},a\n" for row, value in enumerate(noise(20)))
    )
    assert follow_each(path, window=10)["skip=1"].shape == (2, 1, 10)


@pytest.mark.parametrize("late", ["", ",checked"])
def test_a_last_column_that_no_row_has(read, late):
    rows = [f"{row},{value},a" for row, value in enumerate(noise(80))]
    split = read("\n".join(["time,v,label,Comment", *rows]) + late, window=10)
    assert split.channels == ["v"]
    assert any("Comment" in note for note in split.notes)


def test_settings_beside_the_data(read):
    lines = [line.split(",") for line in (CASES / "scope.csv").read_text().splitlines()]
    expected = [float(cells[4]) for cells in lines]
    on_the_right = "\n".join(",".join([*cells[3:5], "", *cells[:2]]) for cells in lines)
    for split in (load(CASES / "scope.csv", window=10).train, read(on_the_right, window=10)):
        assert split.X.ravel().tolist() == expected
        assert split.interval == pytest.approx(0.001)


def test_weekends_are_not_gaps():
    assert load(CASES / "weekdays.csv", window=10).train.shape == (4, 1, 10)


@pytest.mark.parametrize("weekend", [(5, 6), (4, 5)])
def test_a_holiday_is_no_gap_but_a_lost_week_is(weekend):
    days = [date(2031, 3, 3) + timedelta(day) for day in range(70)]
    days = [day for day in days if day.weekday() not in weekend]
    days = days[:5] + days[6:21] + days[26:]
    split = load(pl.DataFrame({"Date": days, "v": noise(len(days))}), window=10).train
    assert split.starts.tolist() == [0, 10, 20, 30]
    assert split.windows.recording.breaks.tolist() == [20]


def test_packets_are_not_gaps():
    assert load(CASES / "bursts.csv", window=10).train.shape == (8, 1, 10)


@pytest.mark.parametrize("size", [4, 20])
@pytest.mark.parametrize("unit", ["ms", "dates"])
def test_a_pause_among_packets_is_a_gap(size, unit):
    rows = np.arange(400)
    times = rows // size * size * 40 + rows % size + 60_000 * (rows >= 200)
    if unit == "dates":
        times = [datetime(2031, 1, 1) + timedelta(milliseconds=int(time)) for time in times]
    split = load(pl.DataFrame({"time": times, "v": noise(400)}), window=25).train
    assert split.windows.recording.breaks.tolist() == [200]


def test_short_recordings_an_hour_apart_are_not_joined():
    start = datetime(2031, 1, 1)
    times = [start + timedelta(hours=row // 8, milliseconds=row % 8) for row in range(80)]
    with pytest.raises(ValueError, match="no window of 10 fits"):
        load(pl.DataFrame({"time": times, "v": noise(80)}), window=10)


@pytest.mark.parametrize("name", ["scope.csv", "semicolon_ends.txt", "bursts.csv", "weekdays.csv"])
def test_a_log_is_not_taken_for_very_short_series(name):
    assert follow_each(CASES / name)["window=30"].shape[2] == 30


def test_a_log_of_many_sensors_with_no_header_is_known_by_its_clock(tmp_path):
    table = np.column_stack([np.arange(60) / 50, noise(1200).reshape(60, 20)])
    np.savetxt(tmp_path / "log.csv", table, delimiter=",")
    assert follow_each(tmp_path / "log.csv")["window=30"].shape == (2, 20, 30)
