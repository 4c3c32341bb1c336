import re

import numpy as np
import pytest

from fusiongaf import load_model
from fusiongaf.data import motions, two_patterns
from tests.cli.helpers import (
    SMALL_CNN,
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

    assert "--no-label" in error_of("predict", tmp_path, tmp_path / "new.csv")
    assert len(predict(tmp_path, tmp_path / "new.csv", "--no-label")) == 40
