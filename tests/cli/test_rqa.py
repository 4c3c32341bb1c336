"""`fusiongaf rqa`."""

from unittest import mock

import numpy as np
import pytest

import fusiongaf
from fusiongaf.analysis.quantification import MEASURES
from fusiongaf.report import measures
from tests.analysis.systems import lorenz, sine
from tests.cli.helpers import (
    error_of,
    invoke,
    names_in,
    parse_csv,
    read_csv,
    run,
    write_csv,
    write_motions,
)


def rows_of(*arguments):
    return parse_csv(run("rqa", *arguments).stdout)


def table(rows):
    return np.array([[float(row[name] or "nan") for name in MEASURES] for row in rows])


def expected(x, **options):
    return np.stack([value.flatten() for value in fusiongaf.rqa(x, **options).values()], axis=1)


def column(rows, name):
    return [row[name] for row in rows]


def walks(*shape):
    """Whole numbers, which every reader keeps exactly."""
    return (1000 * np.random.default_rng(0).standard_normal(shape)).cumsum(axis=-1).round()


@pytest.fixture
def one_column(tmp_path):
    return write_csv(tmp_path / "one.csv", {"x": walks(200)})


def test_a_plain_column_is_one_series(tmp_path):
    (tmp_path / "x.txt").write_text("0\n0\n0\n5\n")
    (row,) = rows_of(tmp_path / "x.txt", "--threshold", 1)
    assert (row["recurrence_rate"], row["laminarity"], row["longest_vertical"]) == (
        "0.625",
        "0.9",
        "3",
    )
    assert float(row["determinism"]) == pytest.approx(4 / 6)


def test_every_option_reaches_the_measures(one_column):
    options = {"dimension": 3, "time_delay": 2, "norm": "l1", "threshold": "distance"}
    options |= {"percentage": 25, "theiler": 4, "min_diagonal": 3, "min_vertical": 5}
    flags = [
        part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)
    ]
    rows = rows_of(one_column, *flags, "--device", "cpu")
    np.testing.assert_allclose(table(rows), expected(walks(200), **options))


def test_windows_have_a_row_for_each_channel_however_they_are_chunked(tmp_path):
    log = write_motions(tmp_path / "log.csv")
    split = fusiongaf.load(log, window=32, step=16, label="code").train
    with mock.patch.object(measures, "_CHUNK_VALUES", 700):
        rows = rows_of(log, "--window", 32, "--step", 16, "--label", "code")
    np.testing.assert_allclose(table(rows), expected(split.X))
    assert column(rows, "channel") == ["x", "y", "z"] * len(split)
    assert column(rows[::3], "series") == list(map(str, range(len(split))))
    assert column(rows[1::3], "start") == list(map(str, split.starts))
    assert column(rows[2::3], "group") == list(map(str, split.groups))
    assert column(rows[::3], "label") == [label.replace("=", "'=") for label in split.y]


def test_a_log_with_no_window_is_one_series(tmp_path):
    x = walks(2, 120)
    log = write_csv(tmp_path / "log.csv", {"time": np.arange(120), "=a()": x[0], "b": x[1]})
    rows = rows_of(log)
    np.testing.assert_allclose(table(rows), expected(x))
    assert column(rows, "channel") == ["'=a()", "b"]
    assert (rows[0]["start_time"], rows[0]["end_time"]) == ("0", "119")
    assert rows_of(log, "--columns", "b") == rows[1:]
    together = rows_of(log, "--multivariate", "--dimension", 2)
    np.testing.assert_allclose(table(together), expected(x, multivariate=True, dimension=2))


def test_a_log_of_several_machines_has_a_series_for_each(tmp_path):
    rows = rows_of(write_motions(tmp_path / "log.csv", names=("subject", "x")))
    assert column(rows, "group") == list("01234567")
    assert set(column(rows, "length")) == {"256"}


def test_whole_reads_time_down_the_rows_of_any_table_or_array(tmp_path):
    x = walks(14, 60)
    log = write_csv(tmp_path / "log.csv", dict(zip("abcefgijklmnpq", x, strict=True)))
    assert "pass --whole" in run("rqa", log).stderr
    np.testing.assert_allclose(table(rows_of(log, "--whole")), expected(x))
    np.testing.assert_allclose(table(rows_of(log, "--columns", "b")), expected(x[1]))
    np.save(tmp_path / "wide.npy", x.T)
    np.testing.assert_allclose(table(rows_of(tmp_path / "wide.npy", "--whole")), expected(x))
    np.save(tmp_path / "tall.npy", x[:3].T)
    np.testing.assert_allclose(table(rows_of(tmp_path / "tall.npy")), expected(x[:3]))


def test_both_splits_and_unequal_lengths(tmp_path):
    X = walks(5, 50)
    X[1, 30:] = np.nan
    X[2, 5:] = np.nan
    np.savez(tmp_path / "set.npz", X_train=X[:3], X_test=X[3:])
    result = run("rqa", tmp_path / "set.npz", "--dimension", 3, "--time-delay", 2)
    rows = parse_csv(result.stdout)
    assert column(rows, "split") == ["train"] * 3 + ["test"] * 2
    assert column(rows, "length") == ["50", "30", "5", "50", "50"]
    assert column(rows, "reason") == ["", "", "too short", "", ""]
    np.testing.assert_allclose(table(rows[1:2]), expected(X[1, :30], dimension=3, time_delay=2))
    assert "1 of 5 rows have no measures" in result.stderr


@pytest.mark.parametrize(("flags", "gappy"), [((), 1), (("--window", 40), 3)])
def test_gaps_are_filled_only_on_request(tmp_path, flags, gappy):
    x = walks(2, 120)
    cells = x[1].astype(object)
    cells[50:52] = ""
    log = write_csv(tmp_path / "log.csv", {"a": x[0], "b": cells})
    result = run("rqa", log, *flags)
    rows = parse_csv(result.stdout)
    assert [at for at, row in enumerate(rows) if not row["recurrence_rate"]] == [gappy]
    assert (rows[gappy]["n_missing"], rows[gappy]["reason"]) == ("2", "missing values")
    assert "pass --fill-gaps" in result.stderr

    result = run("rqa", log, *flags, "--fill-gaps")
    row = parse_csv(result.stdout)[gappy]
    x[1, 50:52] = np.interp([50, 51], [49, 52], x[1, [49, 52]])
    np.testing.assert_allclose(table([row]), expected(x[1, 40:80] if flags else x[1]))
    assert (row["n_missing"], row["reason"]) == ("2", "")
    assert "interpolated" in result.stderr


def test_auto_chooses_for_each_channel_and_says_so(tmp_path):
    channels = {"$x^$": lorenz()[0, :2000], "wave": sine(40, 2000), "dead": np.ones(2000)}
    log = write_csv(tmp_path / "log.csv", channels)
    picked = ("--columns", ",".join(channels))
    result = run("rqa", log, *picked, "--dimension", "auto", "--plot", tmp_path / "curves.png")
    rows = parse_csv(result.stdout)
    assert column(rows, "dimension") == ["3", "2", "1"]
    assert column(rows, "time_delay") == [
        str(int(fusiongaf.estimate_delay(channels["$x^$"]))),
        "10",
        "1",
    ]
    assert "wave: using --time-delay 10 --dimension 2." in result.stderr
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert rows[1:2] == rows_of(log, "--columns", "wave", "--dimension", 2, "--time-delay", "auto")

    (row,) = rows_of(log, "--columns", "$x^$,wave", "--multivariate", "--time-delay", "auto")
    assert row["dimension"] == "2"


def test_auto_says_when_it_finds_no_dimension(tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).standard_normal((3, 300)))
    assert "do not vanish" in run("rqa", tmp_path / "noise.npy", "--dimension", "auto").stderr


def test_no_file_of_the_users_is_replaced(one_column, tmp_path):
    out = tmp_path / "measures.csv"
    picture = tmp_path / "mine.png"
    picture.write_text("mine")
    before = one_column.read_text()
    assert "is an input" in error_of("rqa", one_column, "--out", one_column, "--overwrite")
    assert "name another --plot" in error_of("rqa", one_column, "--plot", picture)
    run("rqa", one_column, "--out", out)
    assert "already exists" in error_of("rqa", one_column, "--out", out)
    run("rqa", one_column, "--out", out, "--overwrite", "--dimension", 2)
    assert read_csv(out) == rows_of(one_column, "--dimension", 2)
    assert (one_column.read_text(), picture.read_text()) == (before, "mine")


def test_a_test_file_that_comes_with_the_training_file_is_an_input(tmp_path):
    for part in ("train", "test"):
        write_csv(tmp_path / f"{part}.csv", {"x": walks(50)})
    flags = ("--out", tmp_path / "test.csv", "--overwrite")
    assert "is an input" in error_of("rqa", tmp_path / "train.csv", *flags)


def test_ctrl_c_leaves_no_file(one_column, tmp_path):
    with mock.patch.object(measures.MeasureWriter, "_count", side_effect=KeyboardInterrupt):
        assert invoke("rqa", one_column, "--out", tmp_path / "measures.csv").exit_code == 130
    assert names_in(tmp_path) == {"one.csv"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dimension many", "--dimension must be a whole number or auto"),
        ("--time-delay 0", "--time-delay must be"),
        ("--threshold auto", "--threshold must be"),
        ("--threshold none", "--threshold must be"),
        ("--theiler -1", "--theiler must be"),
        ("--dimension 3 --time-delay 100", "too short for --time-delay 100 --dimension 3"),
        ("--window 8 --dimension auto", "auto needs series of 16 samples"),
        ("--window 8 --whole", "contradict"),
        ("--device tpu", "--device must be"),
    ],
)
def test_bad_flags(one_column, flags, message):
    assert message in error_of("rqa", one_column, *flags.split())
