"""What `train` and `compare` print can be trusted."""

from collections import Counter
from unittest import mock

import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict

from fusiongaf import CascadeForestClassifier, load, load_model
from fusiongaf.data import make_folds
from tests.cli.helpers import (
    RESULT_FILES,
    SMALL_RIDGE,
    TINY_FOREST,
    error_of,
    invoke,
    names_in,
    read_csv,
    read_json,
    run,
    write_csv,
    write_motions,
    write_patterns,
)

READING = ("--window", 32, "--step", 16, "--label", "code")


@pytest.fixture
def log(tmp_path):
    return write_motions(tmp_path / "log.csv")


def tiny_forest():
    return CascadeForestClassifier(("extra",), n_estimators=5, random_state=0)


def out_of_fold_matches(log, count):
    """Whether scikit-learn's own cross-validation gets each window right, and the folds."""
    split = load(log, window=32, step=16, label="code").train
    folds = make_folds(split, count, random_state=0)
    return cross_val_predict(tiny_forest(), split, split.y, cv=folds.pairs) == split.y, folds


def write_series(path, y):
    np.savez(path, X=np.random.default_rng(0).normal(size=(len(y), 16)), y=y)
    return path


def test_a_score_comes_with_its_groups_interval_and_majority_class(motion_run):
    metrics = read_json(motion_run.folder / "metrics.json")
    rows = read_csv(motion_run.folder / "predictions.csv")
    groups = sorted({row["group"] for row in rows})
    majority = max(Counter(row["true_label"] for row in rows).values()) / len(rows)
    low, high = metrics["accuracy_interval"]
    assert low < metrics["accuracy"] <= high
    for text in (f"groups {', '.join(groups)}.", f"{low:.3f} to {high:.3f}", f"{majority:.4f}"):
        assert text in motion_run.result.stdout


def test_one_held_out_group_is_said_to_speak_for_itself_alone(log, tmp_path):
    result = run("train", log, *READING, *TINY_FOREST, "--test-share", 0.1, "--out", tmp_path)
    (group,) = {row["group"] for row in read_csv(tmp_path / "predictions.csv")}
    assert f"Only group {group} was held out" in result.stdout
    assert "--cv 5" in result.stdout


def test_folds_hold_out_each_group_once_and_the_last_fit_takes_everything(log, tmp_path):
    out = tmp_path / "run"
    result = run("train", log, *READING, *TINY_FOREST, "--cv", 4, "--out", out)
    assert names_in(out) == RESULT_FILES
    metrics = read_json(out / "metrics.json")
    matches, folds = out_of_fold_matches(log, 4)
    assert metrics["accuracy"] == matches.mean()
    rows = read_csv(out / "predictions.csv")
    assert [row["label"] == row["true_label"] for row in rows] == matches.tolist()
    for number, (_, test) in enumerate(folds.pairs, start=1):
        assert f"Fold {number} has accuracy {matches[test].mean():.4f}" in result.stdout
    held_out = [int(group) for fold in metrics["folds"] for group in fold["held_out_groups"]]
    assert sorted(held_out) == list(range(8))

    split = load(log, window=32, step=16, label="code").train
    expected = tiny_forest().fit(split).predict_proba(split)
    np.testing.assert_array_equal(
        load_model(out / "model.safetensors").predict_proba(split), expected
    )


def test_folds_leave_a_test_split_to_the_last_fit(tmp_path):
    result = run("train", "generated-motions", *TINY_FOREST, "--cv", 2, "--out", tmp_path)
    dataset = load("generated-motions")
    metrics = read_json(tmp_path / "metrics.json")
    assert metrics["series"] == len(dataset.test)
    assert metrics["cv"]["series"] == len(dataset.train)
    assert result.stdout.count("95% interval") == 2


def test_a_class_that_a_fold_never_saw_counts_as_missed(tmp_path):
    data = write_series(tmp_path / "series.npz", ["a"] + ["b", "c"] * 6)
    run("train", data, *TINY_FOREST, "--cv", 2, "--out", tmp_path)
    assert read_csv(tmp_path / "predictions.csv")[0]["p_a"] == "0.0000"


def test_an_interrupted_run_keeps_its_finished_folds(log, tmp_path):
    command = ("train", log, *READING, *TINY_FOREST, "--out", tmp_path / "run")
    fit = CascadeForestClassifier._fit
    calls = []

    def stop_at_the_third_fit(*arguments, **options):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        fit(*arguments, **options)

    with mock.patch.object(CascadeForestClassifier, "_fit", stop_at_the_third_fit):
        invoke(*command, "--cv", 4)
        assert "unfinished run with other" in error_of(*command, "--cv", 3)
        run(*command, "--cv", 4)
    assert len(calls) == 3 + 2 + 1
    matches, _ = out_of_fold_matches(log, 4)
    assert read_json(tmp_path / "run/metrics.json")["accuracy"] == matches.mean()


def test_a_test_share_of_zero_trains_on_everything_and_claims_no_score(tmp_path):
    data = write_patterns(tmp_path / "patterns.npz")
    out = tmp_path / "run"
    result = run("train", data, *TINY_FOREST, "--test-share", 0, "--out", out)
    assert "no score" in result.stdout
    assert "accuracy" not in read_json(out / "metrics.json")
    split = load(data).train
    expected = tiny_forest().fit(split).predict_proba(split)
    np.testing.assert_array_equal(
        load_model(out / "model.safetensors").predict_proba(split), expected
    )


def test_compare_scores_each_model_on_the_same_folds(log, tmp_path):
    flags = ("--models", "ridge,cascade", "--cv", 2, *SMALL_RIDGE, *TINY_FOREST[2:])
    result = run("compare", log, *READING, *flags, "--out", tmp_path / "plot.png")
    header, ridge, cascade = (line.split() for line in result.stdout.splitlines()[:3])
    assert {"accuracy", "spread", "seconds"} <= set(header)
    assert ridge[0] == "ridge"
    matches, folds = out_of_fold_matches(log, 2)
    spread = np.std([matches[test].mean() for _, test in folds.pairs], ddof=1)
    assert cascade[:2] == ["cascade", f"{matches.mean():.4f}"]
    assert cascade[5] == f"{spread:.4f}"
    assert names_in(tmp_path) == {"log.csv", "plot.png"}


def test_a_model_that_fails_does_not_cost_the_others_their_scores(log, tmp_path):
    flags = ("--models", "ridge,cascade", "--cv", 2, "--weights", "absent.pth", *TINY_FOREST[2:])
    result = invoke("compare", log, *READING, *flags, "--out", tmp_path / "plot.png")
    assert result.exit_code == 1
    assert "\ncascade " in result.stdout
    assert "error: there is no score for ridge" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--models cascade --epochs 3", "--epochs applies to none of --models cascade"),
        ("--models cascade,cascade", "each given once"),
        ("--models casade", "Did you mean cascade?"),
        ("--cv 1", "--cv must be"),
        ("--out results.csv", "not the name of a picture"),
    ],
)
def test_compare_refuses_wrong_flags_before_it_reads(flags, message):
    assert message in error_of("compare", "absent.csv", *flags.split())


@pytest.mark.parametrize("command", ["train", "search", "compare"])
def test_remaining_life_is_refused_as_regression(tmp_path, command):
    life = np.tile(np.arange(400)[::-1], 3)
    wear = np.random.default_rng(0).normal(-life / 100, 0.1)
    columns = {"unit": np.repeat([1, 2, 3], 400), "wear": wear, "rul": life}
    log = write_csv(tmp_path / "engines.csv", columns)
    reading = ("--window", 4, "--label", "rul", "--group", "unit")
    error = error_of(command, log, *reading, "--out", tmp_path / "out.png")
    assert "looks like regression" in error
    assert "--target rul in place of --label" in error


@pytest.mark.parametrize(("n_classes", "n_notes"), [(50, 0), (97, 1)])
def test_very_many_whole_numbers_train_with_one_note(tmp_path, n_classes, n_notes):
    data = write_series(tmp_path / "series.npz", np.arange(3 * n_classes) % n_classes)
    result = run("train", data, *TINY_FOREST, "--test-share", 0, "--out", tmp_path)
    assert result.stderr.count("looks like regression") == n_notes


def test_python_says_the_same_of_numeric_labels():
    X = np.random.default_rng(0).normal(size=(291, 16))
    numbers = np.arange(291) % 97
    with pytest.warns(UserWarning, match="looks like regression.*target="):
        tiny_forest().fit(X, numbers)
    with pytest.raises(ValueError, match="looks like regression"):
        tiny_forest().fit(X, numbers / 10)
