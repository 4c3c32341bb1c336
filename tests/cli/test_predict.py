import re

import numpy as np
import pytest

from fusiongaf import load_model
from fusiongaf.data import motions, two_patterns
from fusiongaf.runs.locking import only_writer
from tests.cli.helpers import (
    SMALL_CNN,
    SMALL_RIDGE,
    error_of,
    parse_csv,
    read_csv,
    run,
    write_csv,
    write_motions,
)


def predict(*arguments):
    return parse_csv(run("predict", *arguments).stdout)


def pick(rows, *names):
    return [[row[name] for name in names] for row in rows]


def test_it_cuts_the_same_windows_and_matches_columns_by_name(motion_run, tmp_path):
    log = write_motions(tmp_path / "new.csv", ("z", "x", "subject", "y"))
    predicted = predict(motion_run.folder / "model.safetensors", log)
    assert len(predicted) == 8 * 15

    saved = read_csv(motion_run.folder / "predictions.csv")
    tested = [predicted[int(row["series"])] for row in saved]
    columns = ("series", "group", "start", "label")
    assert pick(tested, *columns) == pick(saved, *columns)


def test_rows_with_no_label_are_labelled_too(motion_run, tmp_path):
    partly = predict(motion_run.folder, write_motions(tmp_path / "partly.csv", n_unlabelled=100))
    fully = predict(motion_run.folder, write_motions(tmp_path / "fully.csv"))
    assert pick(partly, "start", "label") == pick(fully, "start", "label")


def test_it_takes_windows_that_are_already_cut(motion_run, tmp_path):
    np.save(tmp_path / "cut.npy", motions(4, 32).X)
    assert len(predict(motion_run.folder, tmp_path / "cut.npy")) == 4


def test_it_refuses_a_missing_channel_and_leaves_out_a_new_one(motion_run, tmp_path):
    log = write_motions(tmp_path / "new.csv", ["x", "y"])
    assert "missing: z" in error_of("predict", motion_run.folder, log)
    log = write_motions(tmp_path / "new.csv", ["x", "y", "z", "heat"])
    assert "(not read in training): heat" in run("predict", motion_run.folder, log).stderr


def test_it_takes_a_log_with_no_header(motion_run, tmp_path):
    log = write_motions(tmp_path / "new.csv", ("x", "y", "z"))
    named = predict(motion_run.folder, log)
    log.write_text(log.read_text().partition("\n")[2])
    assert predict(motion_run.folder, log) == named


def test_it_says_how_many_labels_match(motion_run, tmp_path):
    result = run("predict", motion_run.folder, write_motions(tmp_path / "new.csv"))
    matches = sum(row["label"] == row["true_label"] for row in parse_csv(result.stdout))
    assert f"{matches} of 120 labels match" in result.stderr


def write_timed_log(path, interval, decimals=6):
    """400 rows, with one long pause."""
    rows = np.arange(400)
    times = (rows + 1000 * (rows > 200)) * interval
    columns = {
        "time": [f"{time:.{decimals}f}" for time in times],
        "x": np.sin(rows).round(3),
        "label": np.where(rows // 40 % 2, "b", "a"),
    }
    return write_csv(path, columns)


def test_it_refuses_another_rate_but_not_another_unit(tmp_path):
    log = tmp_path / "log.csv"
    run("train", write_timed_log(log, 0.02), "--window", 20, "--out", tmp_path, *SMALL_CNN)
    assert load_model(tmp_path / "model.safetensors").interval_ == pytest.approx(0.02)

    def labels(*flags, **times):
        return pick(predict(tmp_path, write_timed_log(log, **times), *flags), "start", "p_a")

    assert labels(interval=20) == labels(interval=0.02)
    assert labels(interval=0.02, decimals=1) == labels(interval=0.02)
    error = error_of("predict", tmp_path, write_timed_log(log, 0.04))
    assert re.search(r"0\.04 apart.*0\.02.*--no-time", error)
    assert len(labels("--no-time", interval=0.04)) == 20


def test_it_does_not_take_a_first_step_for_the_label(tmp_path):
    X = two_patterns(40, 32).X[:, 0]
    np.savetxt(tmp_path / "train.csv", np.column_stack([np.arange(40) % 4, X]), delimiter=",")
    np.savetxt(tmp_path / "new.csv", X.round(), delimiter=",", fmt="%d")
    run("train", tmp_path / "train.csv", "--label", 0, "--out", tmp_path, *SMALL_CNN)

    unlabelled = predict(tmp_path, tmp_path / "new.csv")
    assert unlabelled == predict(tmp_path, tmp_path / "new.csv", "--no-label")
    assert "true_label" not in unlabelled[0]
    # A column too many or too few would shift every step.
    assert "pass --label or" in error_of("predict", tmp_path, tmp_path / "train.csv", "--no-label")
    assert "or --no-label" in error_of("predict", tmp_path, tmp_path / "new.csv", "--label", 0)


def test_train_and_predict_name_the_columns_that_they_use(motion_run, tmp_path):
    predicted = run("predict", motion_run.folder, write_motions(tmp_path / "new.csv"))
    for result in (motion_run.result, predicted):
        assert result.stderr.splitlines()[:4] == [
            "note: channels: x, y, z",
            "note: label: code",
            "note: groups: subject",
            "note: time: none",
        ]


@pytest.fixture(scope="module")
def speed_run(tmp_path_factory):
    """A model of windows of 20 rows, which tells slow waves from fast ones."""
    folder = tmp_path_factory.mktemp("speeds")
    log = write_csv(folder / "log.csv", speed_columns(800))
    run("train", log, "--window", 20, "--out", folder / "run", *SMALL_RIDGE)
    return folder / "run"


def speed_columns(n_rows):
    rows = np.arange(n_rows)
    is_fast = rows // 40 % 2 == 1
    times = np.datetime64("2024-03-01T12:00:00") + rows.astype("timedelta64[s]")
    return {
        "time": times.astype(str),
        "x": [f"{value:.4f}" for value in np.sin(rows * np.where(is_fast, 1.5, 0.3))],
        "label": np.where(is_fast, "fast", "slow"),
    }


def test_each_window_has_its_start_and_end_time(speed_run, tmp_path):
    second = predict(speed_run, write_csv(tmp_path / "new.csv", speed_columns(40)))[1]
    assert second["start_time"] == "2024-03-01 12:00:20"
    assert second["end_time"] == "2024-03-01 12:00:39"


def test_per_row_gives_the_user_s_own_rows_in_their_own_order(speed_run, tmp_path):
    columns = speed_columns(85)
    columns["remark"] = ["=1+1", "-1,5", "007", 'a "b", c', "é"] * 17
    newest_first = {name: values[::-1] for name, values in columns.items()}
    log = write_csv(tmp_path / "new.csv", newest_first)
    result = run("predict", speed_run, log, "--per-row", "--out", tmp_path / "out.csv")
    assert result.stdout == ""

    rows = read_csv(tmp_path / "out.csv")
    labels = [row.pop("predicted_label") for row in rows]
    assert [row.pop("reason") for row in rows] == [""] * 85
    # The five newest rows lie in no whole window.
    assert labels == [""] * 5 + ["fast"] * 40 + ["slow"] * 40
    expected = read_csv(log)
    for row in expected:
        row["remark"] = row["remark"].replace("=", "'=")
    assert rows == expected


def test_per_row_keeps_a_column_that_has_the_label_s_name(speed_run, tmp_path):
    columns = speed_columns(20) | {"predicted_label": ["earlier"] * 20, "reason": ["mine"] * 20}
    first, *_ = predict(speed_run, write_csv(tmp_path / "new.csv", columns), "--per-row")
    assert first["predicted_label"] == "earlier"
    assert first["new_predicted_label"] == "slow"
    assert first["reason"] == "mine"
    assert first["new_reason"] == ""


def write_speeds(path, readings, rows=slice(None)):
    """400 rows, in which `readings` turns each of `rows` into another cell."""
    columns = speed_columns(400)
    columns["x"][rows] = [readings(float(value)) for value in columns["x"][rows]]
    return write_csv(path, columns)


def test_a_code_for_no_reading_is_a_gap(speed_run, tmp_path):
    log = write_speeds(tmp_path / "new.csv", lambda value: -9999, slice(7, None, 20))
    rows = predict(speed_run, log)
    assert pick(rows, "label", "reason") == [[row["true_label"], ""] for row in rows]


def test_other_units_get_no_label_and_the_factor(speed_run, tmp_path):
    result = run("predict", speed_run, write_speeds(tmp_path / "new.csv", lambda g: 9.81 * g))
    reason = "x: about 9.8 times as large as in training"
    rows = parse_csv(result.stdout)
    assert pick(rows, "label", "p_fast", "p_slow", "reason") == [["", "", "", reason]] * 20
    assert result.stderr.count(reason) == 1
    assert "pass --force" in result.stderr


@pytest.mark.parametrize(
    ("cell", "reason"), [(0, "x: stuck at 0"), ("", "x: a long gap with no readings")]
)
def test_a_sensor_that_fails_for_good_gets_no_label_from_then_on(speed_run, tmp_path, cell, reason):
    log = write_speeds(tmp_path / "new.csv", lambda value: cell, slice(200, None))
    labels = ["slow", "slow", "fast", "fast"] * 2 + ["slow", "slow"]
    expected = [[label, ""] for label in labels] + [["", reason]] * 10

    result = run("predict", speed_run, log)
    assert pick(parse_csv(result.stdout), "label", "reason") == expected
    assert "10 of 10 labels match" in result.stderr
    assert "interpolated" not in result.stderr

    rows = predict(speed_run, log, "--per-row")
    assert pick(rows, "predicted_label", "reason") == [pair for pair in expected for _ in range(20)]

    forced = predict(speed_run, log, "--force")
    assert all(row["label"] and row["p_fast"] for row in forced)
    assert [row["reason"] for row in forced] == [pair[1] for pair in expected]


def test_a_sensor_with_no_reading_for_a_whole_subject_is_named(motion_run, tmp_path):
    rows = read_csv(write_motions(tmp_path / "new.csv"))
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    columns["y"][:256] = [""] * 256
    log = write_csv(tmp_path / "new.csv", columns)
    expected = ["y: a long gap with no readings"] * 15 + [""] * 105
    assert [row["reason"] for row in predict(motion_run.folder, log)] == expected
    assert all(row["label"] for row in predict(motion_run.folder, log, "--force"))


@pytest.mark.parametrize("seconds", [1000, 86_400, 10**6])
def test_dated_rows_at_another_rate_are_refused(speed_run, tmp_path, seconds):
    times = np.datetime64("2024-03-01T12:00:00") + seconds * np.arange(40).astype("timedelta64[s]")
    log = write_csv(tmp_path / "new.csv", speed_columns(40) | {"time": times.astype(str)})
    assert "apart in time" in error_of("predict", speed_run, log, "--force")


def test_an_array_of_shorter_windows_is_refused(motion_run, tmp_path):
    np.save(tmp_path / "cut.npy", motions(4, 20).X)
    error = error_of("predict", motion_run.folder, tmp_path / "cut.npy")
    assert "windows of 32 steps, got 20" in error


def test_out_never_replaces_an_input(speed_run, tmp_path):
    (tmp_path / "data").mkdir()
    log = write_csv(tmp_path / "data/new.csv", speed_columns(40))
    (tmp_path / "link.csv").hardlink_to(log)
    before = log.read_bytes()
    for data, out in [
        (log, log),
        (log, tmp_path / "link.csv"),
        (log, speed_run / "model.safetensors"),
        (log.parent, log),
    ]:
        assert "another --out" in error_of("predict", speed_run, data, "--out", out, "--overwrite")
    assert log.read_bytes() == before


def test_a_second_command_with_the_same_out_is_refused(speed_run, tmp_path):
    log = write_csv(tmp_path / "new.csv", speed_columns(40))
    out = tmp_path / "out.csv"
    with only_writer(out):
        assert "another command" in error_of("predict", speed_run, log, "--out", out)
    assert not out.exists()


def test_out_replaces_another_file_only_when_asked(speed_run, tmp_path):
    command = ("predict", speed_run, write_csv(tmp_path / "new.csv", speed_columns(40)))
    out = tmp_path / "out.csv"
    out.write_text("notes")
    assert "--overwrite" in error_of(*command, "--out", out)
    assert out.read_text() == "notes"
    assert "written as CSV" in error_of(*command, "--out", tmp_path / "out.parquet")

    run(*command, "--out", out, "--overwrite")
    assert out.read_text() == run(*command).stdout
