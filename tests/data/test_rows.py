"""Predictions go back onto the user's rows."""

import pickle
from datetime import UTC, datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from fusiongaf.data import load, motions, source_rows, text
from tests.data.helpers import CASES, noise, zipped

VALUES = noise(60)
LINES = [f"{row % 30},s{row // 30},{value:.3f}" for row, value in enumerate(VALUES)]
ORDERS = {
    "plain": LINES,
    "empty rows": [",,", *LINES[:7], ",,", ",,", *LINES[7:], ",,"],
    "blank lines": ["", *LINES[:7], "", ",,", *LINES[7:], ""],
    "newest first": LINES[::-1],
    "taking turns": [LINES[row // 2 + 30 * (row % 2)] for row in range(60)],
    "shuffled": np.random.default_rng(0).permutation(LINES).tolist(),
}


@pytest.mark.parametrize("form", ["csv", "small blocks", "pandas", "xlsx"])
@pytest.mark.parametrize("order", ORDERS)
def test_each_row_gets_the_window_that_holds_it(tmp_path, monkeypatch, order, form):
    source = tmp_path / "log.csv"
    source.write_text("\n".join(["time,subject,v", *ORDERS[order]]) + "\n")
    table = pd.read_csv(source)
    if form == "small blocks":
        monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    elif form == "pandas":
        source = table
    elif form == "xlsx":
        source = tmp_path / "log.xlsx"
        table.to_excel(source, index=False)
        table = pd.read_excel(source, engine="openpyxl")

    split = load(source, window=8).train
    owners = split.to_rows(range(len(split)))
    assert len(owners) == len(table)
    assert sum(owner is not None for owner in owners) == 6 * 8
    for window, series in enumerate(split.X[:, 0]):
        rows = table[owners == window].sort_values("time")
        assert rows["v"].tolist() == series.tolist()
        assert rows.index[0] == split.starts[window]
        assert split.index.row(window) == (rows["subject"].iloc[0], *rows["time"].iloc[[0, -1]])
    own = source_rows(source, split)["v"].cast(pl.Float64).to_numpy()
    np.testing.assert_array_equal(own, table["v"])


def test_overlapping_windows_meet_halfway():
    split = load(pl.DataFrame({"v": noise(13)}), window=6, step=2).train
    assert split.to_rows("abcd").tolist() == [*"aaaabbccdddd", None]
    assert split[[3, 0]].to_rows("da").tolist() == [*"aaaaaadddddd", None]
    assert split.to_rows(np.eye(4))[0] == [1, 0, 0, 0]
    with pytest.raises(ValueError, match="each of 4 series"):
        split.to_rows("abc")


def test_the_rows_of_many_files_and_of_many_sensors(tmp_path):
    split = load(CASES / "one_file_each").train
    rows = source_rows(CASES / "one_file_each", split)
    assert rows.columns == ["file", "time", "height", "speed"]
    assert split.to_rows(split.index["file"]).tolist() == rows["file"].to_list()

    split = load(CASES / "sensor_value.csv", window=10).train
    assert split.to_rows(range(4)).tolist() == (np.arange(120) // 30).tolist()


def test_the_users_cells_stay_as_written(read, tmp_path):
    content = "Logger 7\nid;v;v;note\n007;1,50;2;=A1\n008;n/a;3;\n"
    split = read(zipped({"in/log.csv": content}), "log.zip", window=2, columns=[1])
    rows = source_rows(tmp_path / "log.zip", pickle.loads(pickle.dumps(split)))
    assert rows.columns == ["id", "v", "v_", "note"]
    assert rows.rows() == [("007", "1,50", "2", "=A1"), ("008", "n/a", "3", None)]


@pytest.mark.parametrize(
    ("cell", "start"),
    [
        ("2031-05-06 08:00:0{}.25", datetime(2031, 5, 6, 8, 0, 0, 250_000)),
        ("2031-05-06T08:00:0{}+02:00", datetime(2031, 5, 6, 6, tzinfo=UTC)),
        ("13/05/2031 1:00:0{} PM", datetime(2031, 5, 13, 13)),
        ("08:00:0{}", time(8)),
        ("1{}.5", 10.5),
    ],
)
def test_the_index_has_the_files_times(read, cell, start):
    lines = [f"{cell.format(row)},{value}" for row, value in enumerate(noise(4))]
    assert read("\n".join(["time,v", *lines]), window=4).index["start_time"].to_list() == [start]


def test_a_workbooks_times_are_not_read_as_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["at", "v"])
    stamps = [datetime(2031, 5, 6, 23) + timedelta(minutes=30 * row) for row in range(6)]
    for row in zip(stamps, noise(6), strict=True):
        book.active.append(row)
    book.save(tmp_path / "log.xlsx")
    assert load(tmp_path / "log.xlsx", window=2).train.index["start_time"].to_list() == stamps[::2]


def test_series_that_come_from_no_table():
    split = motions(3, 16)
    assert split.index.shape == (3, 0)
    assert split.to_rows(split.y).tolist() == split.y.tolist()
    with pytest.raises(ValueError, match="not a table"):
        source_rows("generated-motions", split)
